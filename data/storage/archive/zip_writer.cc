#include <algorithm>
#include <exception>

#include "data/storage/archive.h"
#include "data/storage/archive/library.h"

namespace rankrun::storage {
namespace {

class Packer final : public ZipWriter {
 public:
  Packer(Members members, Sink sink) : members_(std::move(members)), sink_(std::move(sink)) {
    check(archive_write_set_format_zip(zip_.get()));
    check(archive_write_zip_set_compression_store(zip_.get()));
    check(archive_write_set_bytes_per_block(zip_.get(), 0));
    const auto on_bytes = [](archive*, void* self, const void* data, size_t size) {
      return static_cast<Packer*>(self)->pass_on({static_cast<const std::byte*>(data), size});
    };
    check(archive_write_open(zip_.get(), this, nullptr, on_bytes, nullptr));
  }

  // Otherwise freeing it would fill up an unfinished member.
  ~Packer() override { archive_write_fail(zip_.get()); }

  void write(std::span<const std::byte> bytes) override {
    constexpr uint64_t kLongestWrite = 1 << 30;
    while (!bytes.empty()) {
      if (left_ == 0) begin_member();
      const size_t count = std::min<uint64_t>({bytes.size(), left_, kLongestWrite});
      check(archive_write_data(zip_.get(), bytes.data(), count));
      bytes = bytes.subspan(count);
      left_ -= count;
    }
  }

  void finish() override { check(archive_write_close(zip_.get())); }

 private:
  void begin_member() {
    const Utf8Names names;
    const auto& [name, size] = members_.at(begun_++);
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), static_cast<int64_t>(size));
    check(archive_write_header(zip_.get(), entry.get()));
    left_ = size;
  }

  la_ssize_t pass_on(std::span<const std::byte> bytes) try {
    sink_(bytes);
    return std::ssize(bytes);
  } catch (...) {
    failure_ = std::current_exception();
    return -1;
  }

  void check(int64_t result) const {
    if (failure_) std::rethrow_exception(failure_);
    if (result >= 0) return;
    const char* cause = archive_error_string(zip_.get());
    throw Error(Reason::StorageError, "cannot make a zip file: {}", cause == nullptr ? "" : cause);
  }

  Members members_;
  Sink sink_;
  size_t begun_ = 0;
  uint64_t left_ = 0;  // Of the current member.
  std::exception_ptr failure_;
  Archive zip_{archive_write_new(), archive_free};
};

}  // namespace

extern "C" ZipWriter* rankrun_write_zip(const ZipWriter::Members& members,
                                        const ZipWriter::Sink& sink) {
  return new Packer(members, sink);
}

}  // namespace rankrun::storage
