#include "worker/rank/outbox.h"

#include "worker/storage/checksum.h"
#include "worker/storage/ranges.h"

namespace rankrun {

OutputRecord Outbox::put(const storage::Uri& uri, std::unique_ptr<EncodedFile> file) {
  OutputRecord record{uri.redacted(), storage::total_size(file->pieces()),
                      storage::checksum(file->pieces()), file->tensors()};
  for (KeyedTensor& each : record.tensors) each.tensor.data = nullptr;
  take(uri, std::move(file));
  return record;
}

}  // namespace rankrun
