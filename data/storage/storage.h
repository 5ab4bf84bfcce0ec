#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/time.h"

// Bytes by URI. Passing faults are retried here. Every Error names the URI, redacted, and has the
// reason BadInput (there is no such object), AccessDenied or StorageError.
namespace rankrun::storage {

// Where some bytes are: an s3://, http(s):// or file:// URI, or a bare path.
class Uri {
 public:
  // A relative path starts at the absolute path `base_folder`.
  Uri(std::string_view text, std::string_view base_folder);

  // In lower case; "file" for a bare path.
  std::string scheme() const;

  // For a file, its absolute path.
  std::optional<std::string> local_path() const;

  // The whole URI or absolute path, with any credentials that it holds.
  const std::string& text() const { return text_; }

  // The same, fit for messages and reports.
  std::string redacted() const;

  // Of a folder, whose text ends in a slash: the file at this relative path.
  Uri below(std::string_view name) const;

 private:
  std::string text_;
};

// A relative path starts at the process's working folder.
Uri from_here(std::string_view text);

enum class Access {
  Sequential,  // Small reads fetch ahead. For one thread at a time.
  Sparse,      // Little is fetched that is not asked for. For any number of threads.
};

// One version of an object: a read fails rather than mix in bytes of a later one.
class Source {
 public:
  virtual ~Source() = default;
  virtual uint64_t size() const = 0;

  // Fills `into` from `offset`, over several connections if it is large. The range must exist.
  virtual void read(uint64_t offset, std::span<std::byte> into) = 0;
};

// Who is writing. It keeps the staging of different jobs and attempts apart.
struct Writer {
  std::string job_uid;
  int attempt = 1;

  // For whoever cleans up if this process is killed. It is called with no handle before staging
  // begins, and then with the handle, which is empty if there is nothing to discard.
  std::function<void(const Uri&, const std::optional<std::string>& handle)> on_staging =
      [](const auto&...) {};
};

// The bytes of an object, in order.
using Pieces = std::span<const std::span<const std::byte>>;

// An object that is written but that no reader can see. Destroying it unpublished discards it.
class Staged {
 public:
  virtual ~Staged() = default;

  // For staging in parts, once all are written: their receipts, in order.
  virtual void adopt(const std::vector<std::string>& receipts) = 0;

  // Replaces the object at the URI, in one step on files and S3. Fails if the staging is gone.
  virtual void publish() = 0;

  // What discard() needs to remove this staging from another process.
  virtual std::string handle() const = 0;
};

// Loads the library that the URI needs, without starting a thread or opening a connection, so that
// the process can still fork.
void preload(const Uri& uri);

std::unique_ptr<Source> open(const Uri& uri, Access access = Access::Sequential);

// Stages `pieces`, whose bytes must stay valid until the result is published or destroyed. Missing
// folders are made.
std::unique_ptr<Staged> stage(const Uri& uri, Pieces pieces, const Writer& writer);

// Begins staging whose parts any process can write, by its handle. Not for HTTP.
std::unique_ptr<Staged> stage_parts(const Uri& uri, const Writer& writer);

// Writes one of the parts that ranges.h allows, counted from 0, and returns its receipt.
std::string write_part(const Uri& uri, const std::string& handle, int index, uint64_t offset,
                       std::span<const std::byte> bytes);

// Removes staging by its handle. That it is already gone is no error.
void discard(const Uri& uri, const std::string& handle);

// Removes what the writer's earlier attempts staged for exactly this URI, so that they can no
// longer publish it. S3 does not list who began an upload, so there every upload to the key goes
// but the one with the handle `spared`.
void discard_earlier(const Uri& uri, const Writer& writer, const std::string& spared = "");

// What tells the present object from any that replaces it. There is none if there is no object, and
// it is empty where that cannot be known: over HTTP, and without the right to read.
std::optional<std::string> version_of(const Uri& uri);

// Removes the object, unless it has been replaced since it had `version`. That there is none is no
// error, nor is an HTTP server's refusal of DELETE.
void remove(const Uri& uri, const std::string& version);

// A file in a folder.
struct Entry {
  std::string name;  // Its path from there.
  uint64_t size = 0;
};

// Whether to look into the folder at this relative path.
using FolderFilter = std::function<bool(const std::string& name)>;

// Visits every file below the folder, in no order. Symbolic links are followed, but not in circles.
// Dangling links, pipes and devices are passed over, and so are S3's objects that end in a slash.
void list(
    const Uri& folder, const std::function<void(Entry)>& visit,
    const FolderFilter& enters = [](const auto&) { return true; });

// Makes a new object in one request, with no staging. False if there is one already, or if the
// storage cannot make sure that there is none.
bool create(const Uri& uri, std::span<const std::byte> bytes);

// Removes every object below an S3 URI, which ends without a slash.
void remove_folder(const Uri& uri);

// A marker is a file or an S3 object that says all by its name and its time. It is not staged, and
// has a folder that holds only markers.
struct Marker {
  std::string name;
  Time time;  // When it was last set, by the storage's clock.
};

void set_marker(const Uri& uri);

// That there is none is no error. The folder goes with its last marker.
void remove_marker(const Uri& uri);

// Includes all that were set before the call, by any machine. A missing folder has none.
std::vector<Marker> markers_in(const Uri& folder);

}  // namespace rankrun::storage
