#include "data/tensor/shard.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>

#include "common/base/error.h"
#include "common/base/text.h"

namespace rankrun::inline tensor {
namespace {

// Enough for the longest preamble, and for telling other kinds of file.
constexpr size_t kStartBytes = 64;

// Files that users mistake for a shard, by how they begin.
constexpr auto kMistakes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"PK\3\4", "a zip archive, such as torch.save writes; if numpy.savez wrote it, name it .npz"},
    {"\x93NUMPY", "a .npy file; name it so"},
    {"PK\5\6", "an empty zip archive; use numpy.save"},
    {"\x80\2", "a Python pickle; use numpy.save"},
    {"\x80\3", "a Python pickle; use numpy.save"},
    {"\x80\4", "a Python pickle; use numpy.save"},
    {"\x80\5", "a Python pickle; use numpy.save"},
    {"\x1f\x8b", "compressed with gzip; decompress it"},
    {"version https://git-lfs", "a Git LFS pointer; run `git lfs pull`"},
    {"<", "an HTML or XML page, perhaps a login or an error; use the address of the raw file"},
});

class RecordReader {
 public:
  RecordReader(uint64_t size, const ReadAt& read) : size_(size), read_(read) {}

  uint64_t left() const { return size_ - offset_; }

  std::string peek(size_t most) const {
    std::string text(std::min<uint64_t>(most, left()), '\0');
    if (!text.empty()) read_(offset_, std::as_writable_bytes(std::span(text)));
    return text;
  }

  // Reads the header of the record whose first bytes are `start`.
  NpyLayout header(std::string_view start) {
    require_header(kNpyMagic.size() + 2);
    const int major = static_cast<uint8_t>(start[6]);
    const int minor = static_cast<uint8_t>(start[7]);
    if (major < 1 || major > 3 || minor != 0) {
      throw Error(Reason::BadInput, "its .npy version is {}.{}; 1.0, 2.0 and 3.0 are supported",
                  major, minor);
    }
    const size_t preamble = major == 1 ? 10 : 12;
    require_header(preamble);
    uint32_t length = 0;
    std::memcpy(&length, &start[8], preamble - 8);
    if (length > kMaxNpyHeaderBytes) {
      throw Error(Reason::BadInput, "its header has {} bytes, and the limit is {}", length,
                  kMaxNpyHeaderBytes);
    }
    require_header(preamble + length);
    offset_ += preamble;
    const std::string dictionary = peek(length);
    offset_ += length;
    return parse_npy_dictionary(dictionary);
  }

  void require_data(const NpyLayout& layout) const {
    const Tensor tensor{layout.dtype, layout.shape};
    if (tensor.byte_count() <= left()) return;
    throw Error(
        Reason::BadInput,
        "the file is truncated: the header claims {}, which is {} bytes, but only {} follow",
        describe(tensor), tensor.byte_count(), left());
  }

  StoredTensor pass_data(const NpyLayout& layout) {
    const Tensor tensor{layout.dtype, layout.shape};
    return {layout, std::exchange(offset_, offset_ + tensor.byte_count())};
  }

 private:
  void require_header(size_t bytes) const {
    if (left() < bytes) throw Error(Reason::BadInput, "the file is truncated inside the header");
  }

  uint64_t size_;
  const ReadAt& read_;
  uint64_t offset_ = 0;
};

}  // namespace

std::string what_it_is(std::string_view start, std::string_view otherwise) {
  if (start.empty()) return "it is empty";
  if (start.size() > 9 && start.substr(5, 5) == std::string_view("\0\0\0{\"", 5)) {
    return "it is a .safetensors file; name it so";
  }
  if (start.starts_with("\xEF\xBB\xBF")) start.remove_prefix(3);
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
  for (const auto& [prefix, kind] : kMistakes) {
    if (start.starts_with(prefix)) return fmt::format("it is {}", kind);
  }
  return std::string(otherwise);
}

void visit_records(uint64_t size, const ReadAt& read,
                   const std::function<void(const StoredTensor&)>& visit) {
  if (size == 0) throw Error(Reason::BadInput, "the file is empty: it has no .npy record");
  RecordReader reader(size, read);
  for (size_t record = 0; reader.left() > 0; ++record) {
    const std::string start = reader.peek(kStartBytes);
    if (!kNpyMagic.starts_with(start.substr(0, kNpyMagic.size()))) {
      if (record == 0) {
        throw Error(Reason::BadInput, "not a .npy file: {}",
                    what_it_is(start, "it does not begin with \\x93NUMPY"));
      }
      throw Error(Reason::BadInput, "record {} is followed by {} of something other than a record",
                  record - 1, counted(reader.left(), "byte"));
    }
    check_tensor_count(record + 1);
    NpyLayout layout;
    try {
      layout = reader.header(start);
      reader.require_data(layout);
    } catch (const Error& error) {
      throw error.within(fmt::format("record {}", record));
    }
    visit(reader.pass_data(layout));
  }
}

std::vector<Tensor> read_shard(uint64_t size, const ReadAt& read, const Allocate& allocate,
                               std::string_view opaque_dtype) {
  std::vector<Tensor> tensors;
  visit_records(size, read, [&](StoredTensor stored) {
    try {
      stored.layout.dtype = stored_dtype(stored.layout, opaque_dtype);
    } catch (const Error& error) {
      throw error.within(fmt::format("record {}", tensors.size()));
    }
    tensors.push_back(read_box(stored, whole_box(stored.layout.shape), read, allocate));
  });
  return tensors;
}

}  // namespace rankrun::inline tensor
