#include "aggregator/store/hdf5.h"

namespace memtrace::aggregator::hdf5 {
namespace {

// HDF5 refuses an image whose name exists on disk, and nothing can exist under this.
constexpr const char* kImageName = "/dev/null/memtrace";

Handle memory_access() {
  H5dont_atexit();  // its clean-up prints complaints after a damaged file
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  Handle access(H5Pcreate(H5P_FILE_ACCESS), "file access");
  check(H5Pset_fapl_core(access, 1 << 18, false), "file access");
  return access;
}

void write_raw(hid_t object, const char* name, hid_t type, const Handle& space, const void* value) {
  const Handle attribute(H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT), name);
  check(H5Awrite(attribute, type, value), name);
}

void write_scalar(hid_t object, const char* name, hid_t type, const void* value) {
  write_raw(object, name, type, Handle(H5Screate(H5S_SCALAR), name), value);
}

void read_scalar(hid_t object, const char* name, hid_t type, void* value) {
  const Handle attribute(H5Aopen(object, name, H5P_DEFAULT), name);
  if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute), name)) != 1) throw Error(name);
  check(H5Aread(attribute, type, value), name);
}

}  // namespace

// HDF5 is lent our buffer, as H5Fget_file_image gives an open file's superblock a wrong checksum.
std::string make_image(const std::function<void(hid_t file)>& fill) {
  std::string image;
  H5FD_file_image_callbacks_t buffer{};
  buffer.udata = &image;
  buffer.udata_copy = [](void* bytes) { return bytes; };
  buffer.udata_free = [](void*) { return 0; };
  buffer.image_free = [](void*, H5FD_file_image_op_t, void*) { return 0; };
  buffer.image_realloc = [](void*, std::size_t size, H5FD_file_image_op_t, void* bytes) -> void* {
    static_cast<std::string*>(bytes)->resize(size);
    return static_cast<std::string*>(bytes)->data();
  };
  const Handle access = memory_access();
  check(H5Pset_file_image_callbacks(access, &buffer), "file access");
  // The oldest format whose structure has checksums.
  check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18), "file format");

  Handle file(H5Fcreate(kImageName, H5F_ACC_TRUNC, H5P_DEFAULT, access), "new file");
  fill(file);
  check(H5Fflush(file, H5F_SCOPE_GLOBAL), "flush");
  const ssize_t size = check(H5Fget_file_image(file, nullptr, 0), "file size");
  check(H5Fclose(file.release()), "close");
  image.resize(size);
  return image;
}

Handle open_image(const std::string& image) {
  const Handle access = memory_access();
  check(H5Pset_file_image(access, const_cast<char*>(image.data()), image.size()), "its start");
  return {H5Fopen(kImageName, H5F_ACC_RDONLY, access), "its end"};
}

Handle text_type() {
  Handle type(H5Tcopy(H5T_C_S1), "text type");
  check(H5Tset_size(type, H5T_VARIABLE), "text type");
  check(H5Tset_cset(type, H5T_CSET_UTF8), "text type");
  return type;
}

void write_attribute(hid_t object, const char* name, const std::string& value) {
  const char* text = value.c_str();
  write_scalar(object, name, text_type(), &text);
}

void write_attribute(hid_t object, const char* name, std::int64_t value) {
  write_scalar(object, name, H5T_NATIVE_INT64, &value);
}

void write_attribute(hid_t object, const char* name, double value) {
  write_scalar(object, name, H5T_NATIVE_DOUBLE, &value);
}

void write_attribute(hid_t object, const char* name, const std::vector<const char*>& values) {
  const hsize_t count = values.size();
  write_raw(object, name, text_type(), Handle(H5Screate_simple(1, &count, nullptr), name), values.data());
}

void read_attribute(hid_t object, const char* name, std::string& value) {
  char* text = nullptr;
  read_scalar(object, name, text_type(), &text);
  value = text == nullptr ? "" : text;
  H5free_memory(text);
}

void read_attribute(hid_t object, const char* name, std::int64_t& value) {
  read_scalar(object, name, H5T_NATIVE_INT64, &value);
}

void read_attribute(hid_t object, const char* name, double& value) {
  read_scalar(object, name, H5T_NATIVE_DOUBLE, &value);
}

}  // namespace memtrace::aggregator::hdf5
