// HDF5's C API with ownership and checked results. A file lives in memory: what reaches the disk is one plain write,
// so HDF5 never meets a full disk, and never takes the locks that parallel file systems refuse.
#pragma once

#include <hdf5.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace memtrace::aggregator::hdf5 {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename Result>
Result check(Result result, const std::string& what) {
  if (result < 0) throw Error(what);
  return result;
}

class Handle {
 public:
  Handle() = default;
  Handle(hid_t id, const std::string& what) : id_(check(id, what)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }
  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor): it stands in for the id

 private:
  hid_t id_ = H5I_INVALID_HID;
};

// A file that is being read, and its format version.
struct Source {
  hid_t file;
  std::int64_t version;
};

// The bytes of the file that `fill` writes. It must close all that it opens.
std::string make_image(const std::function<void(hid_t file)>& fill);
Handle open_image(const std::string& image);

Handle text_type();

void write_attribute(hid_t object, const char* name, const std::string& value);
void write_attribute(hid_t object, const char* name, std::int64_t value);
void write_attribute(hid_t object, const char* name, double value);
void write_attribute(hid_t object, const char* name, const std::vector<const char*>& values);

void read_attribute(hid_t object, const char* name, std::string& value);
void read_attribute(hid_t object, const char* name, std::int64_t& value);
void read_attribute(hid_t object, const char* name, double& value);

}  // namespace memtrace::aggregator::hdf5
