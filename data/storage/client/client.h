#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "data/storage/scheme.h"

// The scheme client://DIGEST/PATH: files that `kubectl rankrun run` keeps for its job, on the
// machine where it runs. They behave as S3's objects do. In a pod, a process asks for them on a
// Unix socket, which the supervisor's gateway joins to a connection from the plugin. DIGEST is the
// SHA-256 of the secret with which the plugin proves itself there.
namespace rankrun::storage {

inline constexpr const char* kClientSocket = "rankrun-files";  // An abstract name.
inline constexpr size_t kMostClientBytes = size_t{1} << 20;    // Of a file, in one message.

// A request or an answer. On a stream it is the two lengths, in 32 bits each, and then both.
struct ClientMessage {
  std::string fields;  // MessagePack.
  std::string bytes;

  std::string framed() const;

  // `fill` reads exactly so many bytes. Throws StorageError for more fields than `most_fields`.
  static ClientMessage read(const std::function<void(std::span<char>)>& fill, size_t most_fields);
};

// The plugin's side. While it lives, this process's own client:// URIs lead to it. Thread-safe.
class ClientStore {
 public:
  // The folder must be empty, and nobody else's.
  explicit ClientStore(std::filesystem::path folder);
  ClientStore(const ClientStore&) = delete;
  ClientStore& operator=(const ClientStore&) = delete;
  ~ClientStore();

  // Null while there is none.
  static ClientStore* own();

  // Any failure is in the answer. No request reaches outside of the folder.
  ClientMessage answer(const ClientMessage& request);

 private:
  class Request;

  const std::filesystem::path folder_;
  std::mutex mutex_;
  std::map<std::string, std::filesystem::path> drafts_;  // Each one's target, by its handle.
};

const Scheme* client_scheme();

}  // namespace rankrun::storage
