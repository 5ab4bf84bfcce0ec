#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/storage/ranges.h"

namespace rankrun::storage::s3 {

// The requests that S3 takes for one key. Each is one try, and may throw a PassingFault. Any thread
// may call them.
class Object {
 public:
  struct Fetched {
    size_t count = 0;    // Bytes given.
    uint64_t total = 0;  // The object's size.
    std::string etag;
  };

  struct Listed {
    std::string name;
    uint64_t size = 0;
    Time time;
  };

  // Throws BadInput unless the URI has a bucket and, if it is not to be listed, a key.
  explicit Object(const Uri& uri, bool is_listed = false);

  // Reads as much of the range as the object has. An `etag` that is not empty must match.
  Fetched get(uint64_t offset, std::span<std::byte> into, const std::string& etag) const;

  // Returns the upload's id. The object that it becomes will carry `mark`.
  std::string create_upload(const std::string& mark) const;

  // Returns the part's ETag. Parts are numbered from 1.
  std::string upload_part(const std::string& upload, int number, Pieces pieces, Range range) const;

  // False if there is no such upload.
  bool complete_upload(const std::string& upload, std::span<const std::string> etags) const;

  // That there is no such upload is no error.
  void abort_upload(const std::string& upload) const;

  // The ids of the open uploads to exactly this key.
  std::vector<std::string> list_uploads() const;

  // One page of the objects whose keys begin with this one, named by what follows it. `token` is
  // empty for the first page, and is left so after the last.
  std::vector<Listed> list(std::string& token) const;

  // False if there is an object already, or the server cannot tell.
  bool put_new(std::span<const std::byte> bytes) const;

  // Makes it an object of no bytes.
  void put_empty() const;

  // The mark of the upload that the object came from. Empty if it has none, or does not exist.
  std::string mark() const;

  // None if there is no object, and empty without the right to read it.
  std::optional<std::string> etag() const;

  // An `etag` that is not empty must match, where the server checks that.
  void remove(const std::string& etag) const;

 private:
  template <typename Request>
  Request request() const;

  std::string bucket_;
  std::string key_;
};

}  // namespace rankrun::storage::s3
