#pragma once

#include <memory>
#include <string>
#include <vector>

#include "worker/rank/report.h"
#include "worker/sharding/encoded_file.h"
#include "worker/storage/storage.h"

namespace rankrun {

// Where a rank puts its outputs. None is visible until the outbox's owner has it published.
class Outbox {
 public:
  virtual ~Outbox() = default;

  OutputRecord put(const storage::Uri& uri, std::unique_ptr<EncodedFile> file);

  // Begins a file whose parts any rank may write, and returns its handle.
  virtual std::string begin_parts(const storage::Uri& uri) = 0;
  virtual void adopt(const storage::Uri& uri, const std::vector<std::string>& receipts) = 0;

 private:
  virtual void take(const storage::Uri& uri, std::unique_ptr<EncodedFile> file) = 0;
};

}  // namespace rankrun
