#pragma once

#include <memory>
#include <string>

#include "common/base/error.h"
#include "data/storage/storage.h"

// What a URI scheme implements. Its Errors give the cause alone: storage.cc adds the action and the
// URI. To add a scheme, write one of these and list it in storage.cc.
namespace rankrun::storage {

// Staging that has begun. It is written once, whole or in parts, then published or discarded by its
// handle.
class Draft {
 public:
  virtual ~Draft() = default;
  virtual std::string handle() const = 0;

  // The pieces outlive the draft.
  virtual void write(Pieces pieces) = 0;
  virtual void adopt(const std::vector<std::string>& receipts) = 0;
  virtual void publish() = 0;
};

// The operations of storage.h for one kind of URI. Any thread may call them.
class Scheme {
 public:
  virtual ~Scheme() = default;
  virtual std::unique_ptr<Source> open(const Uri& uri, Access access) const = 0;
  virtual std::unique_ptr<Draft> begin(const Uri& uri, const Writer& writer) const = 0;
  virtual std::string write_part(const Uri& uri, const std::string& handle, int index,
                                 uint64_t offset, std::span<const std::byte> bytes) const = 0;
  virtual void discard(const Uri& uri, const std::string& handle) const = 0;
  virtual void discard_earlier(const Uri& uri, const Writer& writer,
                               const std::string& spared) const = 0;
  virtual std::optional<std::string> version_of(const Uri& uri) const = 0;
  virtual void remove(const Uri& uri, const std::string& version) const = 0;
  virtual void list(const Uri& /*folder*/, const std::function<void(Entry)>& /*visit*/,
                    const FolderFilter& /*enters*/) const {
    throw Error(Reason::BadInput, "only files and S3 have folders");
  }
  virtual bool create(const Uri& /*uri*/, std::span<const std::byte> /*bytes*/) const {
    return false;
  }
  virtual void remove_folder(const Uri& /*uri*/) const {
    throw Error(Reason::StorageError, "only a folder on S3 can be removed");
  }
  virtual void set_marker(const Uri& /*uri*/) const { throw no_markers(); }
  virtual void remove_marker(const Uri& /*uri*/) const { throw no_markers(); }
  virtual std::vector<Marker> markers_in(const Uri& /*folder*/) const { throw no_markers(); }

 private:
  static Error no_markers() { return {Reason::BadInput, "only files and S3 have markers"}; }
};

const Scheme* file_scheme();

// A plugin's entry point. It starts no thread and opens no connection.
extern "C" const Scheme* rankrun_storage_scheme();

}  // namespace rankrun::storage
