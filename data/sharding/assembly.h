#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/storage/ranges.h"
#include "data/tensor/file_layout.h"
#include "data/tensor/joining.h"
#include "data/tensor/tensor.h"

namespace rankrun::sharding {

struct WrittenPart {
  int index = 0;
  uint64_t size = 0;
  uint64_t crc = 0;
  std::string receipt;
};

// Writes parts of a staged file in the background, a few at a time.
class PartWriter {
 public:
  PartWriter(storage::Uri uri, std::string handle)
      : uri_(std::move(uri)), handle_(std::move(handle)) {}

  void write(int index, storage::Range range, Buffer bytes);

  // Waits for all of them.
  std::vector<WrittenPart> finish();

 private:
  void await_oldest();

  const storage::Uri uri_;
  const std::string handle_;
  std::vector<WrittenPart> written_;
  std::deque<std::future<WrittenPart>> writing_;
};

struct SealedFile {
  uint64_t size = 0;
  std::string checksum;
  std::vector<std::string> receipts;  // For its staging to adopt.
};

// From every part of a file, in any order.
SealedFile seal(std::vector<WrittenPart> parts);

// One tensor of a file, of which each rank has a shard.
struct SpreadTensor {
  std::optional<std::string> key;
  Sharding sharding;
  Joined joined;
};

// A range of one rank's shard of one of the file's tensors.
struct Portion {
  int rank = 0;
  size_t tensor = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
};

// How shards' bytes get to the writer of a part.
class Courier {
 public:
  virtual ~Courier() = default;
  virtual void bring(const Portion& portion, std::span<std::byte> into) = 0;
  virtual void send(const Portion& portion, int to) = 0;
};

// A file made of shards, without any process holding a whole tensor. It is cut into parts that S3
// accepts, whatever the shards' sizes. Each part is put together and written by one of the ranks
// that have bytes in it. A zip file is a stream, so all of its parts go through rank 0.
class Assembly {
 public:
  Assembly(FileFormat format, const Mesh& mesh, const std::vector<SpreadTensor>& tensors);

  // The whole tensors' types, with the keys that they have in the file.
  const std::vector<KeyedTensor>& tensors() const { return tensors_; }

  // Does one rank's share, which all ranks do at once; or without a rank, every rank's.
  void write(std::optional<int> rank, Courier& courier, PartWriter& writer) const;

 private:
  // One piece of a tensor, whose whole data is at `start` in the file.
  struct Holding {
    int rank = 0;
    size_t tensor = 0;
    uint64_t start = 0;
    Runs runs;

    Portion within(storage::Range part) const;
  };
  using Emit = std::function<void(int index, storage::Range part, Buffer bytes)>;

  void make_parts(std::optional<int> rank, Courier& courier, const Emit& emit) const;
  std::vector<const Holding*> holdings_in(storage::Range part) const;
  Buffer fill(storage::Range part, const std::vector<const Holding*>& holdings,
              Courier& courier) const;
  void write_zip(std::optional<int> rank, Courier& courier, PartWriter& writer) const;

  bool is_zip_;
  std::vector<KeyedTensor> tensors_;
  FileLayout layout_;
  std::vector<Holding> holdings_;
};

}  // namespace rankrun::sharding
