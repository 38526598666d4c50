#include "aggregator/store/table.h"

#include <algorithm>
#include <map>
#include <memory>

namespace memtrace::aggregator::hdf5 {
namespace {

constexpr std::size_t kBlockBytes = 256 << 10;
// Most tables are smaller, and then compressing and indexing them would take most of a commit's time, and of the file.
constexpr std::size_t kCompactBytes = 2 << 10;
constexpr hsize_t kMaxRows = hsize_t{1} << 30;
constexpr hsize_t kBestDeflateRatio = 1032;

Handle block_space(hsize_t rows) { return {H5Screate_simple(1, &rows, nullptr), "rows"}; }

Handle rows_of(const Handle& dataset, hsize_t first, hsize_t count) {
  Handle space(H5Dget_space(dataset), "rows");
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, &first, nullptr, &count, nullptr), "rows");
  return space;
}

// HDF5 would otherwise clear two buffers of 1 MiB for each table with text, which is most of a small commit's time.
hid_t transfer_of(std::size_t bytes) {
  static const hid_t transfer = check(H5Pcreate(H5P_DATASET_XFER), "transfer");
  check(H5Pset_buffer(transfer, 2 * bytes + 4096, nullptr, nullptr), "transfer");
  return transfer;
}

// A small file can claim any number of rows, so the claim is held against the bytes that are there.
hsize_t count_rows(const Handle& dataset, const RowLayout& layout, const std::string& what) {
  const Handle space(H5Dget_space(dataset), what);
  const Handle stored(H5Dget_type(dataset), what);
  hsize_t rows = 0;
  if (H5Sget_simple_extent_ndims(space) != 1 || H5Sget_simple_extent_dims(space, &rows, nullptr) < 0) throw Error(what);
  for (const char* column : layout.names()) check(H5Tget_member_index(stored, column), what);
  if (rows > kMaxRows || rows * layout.row_bytes() > H5Dget_storage_size(dataset) * kBestDeflateRatio)
    throw Error(what);
  return rows;
}

}  // namespace

Handle enumeration_type(std::span<const char* const> names) {
  Handle type(H5Tenum_create(H5T_NATIVE_UINT8), "enumeration");
  for (std::size_t index = 0; index < names.size(); ++index) {
    const auto value = static_cast<std::uint8_t>(index);
    check(H5Tenum_insert(type, names[index], &value), "enumeration");
  }
  return type;
}

void RowLayout::add(const char* name, const char* unit, Handle type) {
  names_.push_back(name);
  units_.push_back(unit);
  row_bytes_ += H5Tget_size(type);
  has_text_ = has_text_ || H5Tis_variable_str(type) > 0;
  types_.push_back(std::move(type));
}

Handle RowLayout::type() const {
  Handle compound(H5Tcreate(H5T_COMPOUND, row_bytes_), "row type");
  for (std::size_t column = 0, offset = 0; column < types_.size(); offset += H5Tget_size(types_[column++])) {
    check(H5Tinsert(compound, names_[column], offset, types_[column]), names_[column]);
  }
  return compound;
}

BlockWriter::BlockWriter(hid_t file, const char* name, RowLayout layout)
    : file_(file), name_(name), layout_(std::move(layout)), type_(layout_.type()) {}

char* BlockWriter::next_row() {
  if (buffered_ * layout_.row_bytes() >= kBlockBytes) flush();
  const std::size_t start = buffered_++ * layout_.row_bytes();
  if (start + layout_.row_bytes() > block_.size())
    block_.resize(std::min(2 * start, kBlockBytes) + layout_.row_bytes());
  return &block_[start];
}

void BlockWriter::create_dataset() {
  const bool is_compact = buffered_ * layout_.row_bytes() <= kCompactBytes;
  const hsize_t most = is_compact ? buffered_ : H5S_UNLIMITED;
  const Handle space(H5Screate_simple(1, &buffered_, &most), name_);
  const Handle properties(H5Pcreate(H5P_DATASET_CREATE), name_);
  if (is_compact) {
    check(H5Pset_layout(properties, H5D_COMPACT), name_);
  } else {
    check(H5Pset_chunk(properties, 1, &buffered_), name_);
    check(H5Pset_shuffle(properties), name_);
    check(H5Pset_deflate(properties, 1), name_);
  }
  dataset_ = Handle(H5Dcreate2(file_, name_, type_, space, H5P_DEFAULT, properties, H5P_DEFAULT), name_);
  write_attribute(dataset_, "units", layout_.units());
}

void BlockWriter::flush() {
  if (dataset_ < 0) create_dataset();
  if (buffered_ == 0) return;
  const hsize_t rows = written_ + buffered_;
  if (written_ > 0) check(H5Dset_extent(dataset_, &rows), name_);
  const Handle place = rows_of(dataset_, written_, buffered_);
  check(H5Dwrite(dataset_, type_, block_space(buffered_), place, transfer_of(block_.size()), block_.data()), name_);
  written_ = rows;
  buffered_ = 0;
  texts_.clear();
}

void read_rows(const Source& source, const char* name, RowLayout (*layout_of)(std::int64_t),
               const std::function<void(const char*)>& visit) {
  const std::string what = std::string("its table ") + name;
  const Handle dataset(H5Dopen2(source.file, name, H5P_DEFAULT), what);
  // Making a table's type takes as long as reading a small one.
  static auto& known = *new std::map<std::pair<std::string_view, std::int64_t>, std::pair<RowLayout, Handle>>;
  auto& [layout, kept_type] = known[{name, source.version}];
  if (kept_type < 0) kept_type = (layout = layout_of(source.version)).type();
  const hid_t type = kept_type;
  const hsize_t rows = count_rows(dataset, layout, what);
  const hsize_t block_rows = kBlockBytes / layout.row_bytes() + 1;
  for (hsize_t first = 0; first < rows; first += block_rows) {
    const hsize_t count = std::min(block_rows, rows - first);
    const Handle space = block_space(count);
    std::vector<char> block(count * layout.row_bytes());
    const auto free_texts = [&](char* cells) { H5Dvlen_reclaim(type, space, H5P_DEFAULT, cells); };
    check(H5Dread(dataset, type, space, rows_of(dataset, first, count), transfer_of(block.size()), block.data()), what);
    const std::unique_ptr<char, decltype(free_texts)> texts(layout.has_text() ? block.data() : nullptr, free_texts);
    for (hsize_t row = 0; row < count; ++row) visit(&block[row * layout.row_bytes()]);
  }
}

}  // namespace memtrace::aggregator::hdf5
