#pragma once

#include <cstdint>
#include <deque>
#include <future>
#include <string>
#include <vector>

#include "worker/storage/ranges.h"
#include "worker/tensor/tensor.h"

namespace rankrun {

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

}  // namespace rankrun
