#include <algorithm>
#include <exception>

#include "data/storage/archive.h"
#include "data/storage/archive/library.h"

namespace rankrun::storage {
namespace {

// Blocks grow while reading goes straight on, so that a header costs little and data few requests.
constexpr size_t kFirstBlockBytes = 1 << 10;
constexpr size_t kLargestBlockBytes = 8 << 20;

class Reader final : public ZipReader {
 public:
  Reader(Source& source, size_t most_members) : source_(source) {
    start();
    while (archive_entry* entry = next_entry()) {
      if (members_.size() == most_members) break;
      const char* name = archive_entry_pathname(entry);
      ZipMember& member = members_.emplace_back(name == nullptr ? "" : name,
                                                static_cast<uint64_t>(archive_entry_size(entry)));
      if (!std::string_view(archive_format_name(zip_.get())).contains("uncompressed")) continue;
      if (archive_entry_is_encrypted(entry) != 0) continue;
      member.offset = archive_filter_bytes(zip_.get(), 0);
      if (*member.offset > source.size() || member.size > source.size() - *member.offset) {
        throw Error(Reason::BadInput, "the file is truncated inside a member");
      }
    }
  }

  const std::vector<ZipMember>& members() const override { return members_; }

  void read(size_t member, uint64_t offset, std::span<std::byte> into) override {
    if (member + 1 != entries_ || (offset < inflated_ && inflated_ > head_.size())) enter(member);
    if (offset < head_.size()) {
      const size_t count = std::min<size_t>(into.size(), head_.size() - offset);
      std::copy_n(head_.begin() + offset, count, into.begin());
      offset += count;
      into = into.subspan(count);
    }
    if (into.empty()) return;
    std::vector<std::byte> skipped(std::min<uint64_t>(offset - inflated_, kLargestBlockBytes));
    while (inflated_ < offset) {
      inflate(std::span(skipped).first(std::min<uint64_t>(offset - inflated_, skipped.size())));
    }
    inflate(into);
  }

 private:
  // A header is read more than once, so a member's first bytes are kept.
  void enter(size_t member) {
    if (member < entries_) start();
    while (entries_ <= member) next_entry();
    head_.resize(std::min<uint64_t>(members_[member].size, kFirstBlockBytes));
    inflate(head_);
  }

  void start() {
    zip_.reset(archive_read_new());
    position_ = entries_ = 0;
    block_.clear();
    archive_read_support_format_zip_seekable(zip_.get());
    archive_read_set_callback_data(zip_.get(), this);
    archive_read_set_read_callback(zip_.get(), [](archive*, void* self, const void** data) {
      return static_cast<Reader*>(self)->next_block(data);
    });
    archive_read_set_seek_callback(zip_.get(), [](archive*, void* self, int64_t to, int whence) {
      return static_cast<Reader*>(self)->seek(to, whence);
    });
    archive_read_set_skip_callback(zip_.get(), [](archive*, void* self, int64_t count) {
      static_cast<Reader*>(self)->seek(count, SEEK_CUR);
      return count;
    });
    check(archive_read_open1(zip_.get()));
  }

  la_ssize_t next_block(const void** data) try {
    const size_t wanted = std::clamp(2 * block_.size(), kFirstBlockBytes, kLargestBlockBytes);
    block_.resize(std::min<uint64_t>(wanted, source_.size() - std::min(position_, source_.size())));
    if (!block_.empty()) source_.read(position_, block_);
    position_ += block_.size();
    *data = block_.data();
    return std::ssize(block_);
  } catch (...) {
    failure_ = std::current_exception();
    return -1;
  }

  int64_t seek(int64_t to, int whence) {
    position_ = to + (whence == SEEK_SET ? 0 : whence == SEEK_CUR ? position_ : source_.size());
    block_.clear();
    return static_cast<int64_t>(position_);
  }

  archive_entry* next_entry() {
    const Utf8Names names;
    archive_entry* entry = nullptr;
    const int result = archive_read_next_header(zip_.get(), &entry);
    check(result == ARCHIVE_WARN ? ARCHIVE_OK : result);
    ++entries_;
    inflated_ = 0;
    return result == ARCHIVE_EOF ? nullptr : entry;
  }

  void inflate(std::span<std::byte> into) {
    while (!into.empty()) {
      const la_ssize_t count = archive_read_data(zip_.get(), into.data(), into.size());
      check(count == 0 ? ARCHIVE_FATAL : count);
      inflated_ += count;
      into = into.subspan(count);
    }
    // Only a read past the end compares the member's checksum.
    if (char more = 0; inflated_ == members_[entries_ - 1].size) {
      check(archive_read_data(zip_.get(), &more, 1));
    }
  }

  void check(int64_t result) const {
    if (failure_) std::rethrow_exception(failure_);
    if (result >= 0) return;
    const char* cause = archive_error_string(zip_.get());
    throw Error(Reason::BadInput, "it is a damaged or truncated zip file: {}",
                cause == nullptr ? "a member is cut short" : cause);
  }

  Source& source_;
  std::vector<ZipMember> members_;
  std::vector<std::byte> head_;
  std::vector<std::byte> block_;
  uint64_t position_ = 0;  // In the file.
  size_t entries_ = 0;     // How many headers have been passed.
  uint64_t inflated_ = 0;  // Of the current member.
  std::exception_ptr failure_;
  Archive zip_{nullptr, archive_free};
};

}  // namespace

extern "C" ZipReader* rankrun_read_zip(Source& source, size_t most_members) {
  return new Reader(source, most_members);
}

}  // namespace rankrun::storage
