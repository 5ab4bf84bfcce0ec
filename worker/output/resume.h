#pragma once

#include "worker/output/item_record.h"
#include "worker/protocol/messages.h"

namespace rankrun::worker::output {

// The entries of the open items that an earlier job with this report has finished, and that would
// come out the same now: their fingerprints and their outputs are unchanged. They have this job's
// indices.
std::vector<std::string> resumable_entries(const Setup& setup, const ItemRecord& record,
                                           const std::vector<ItemState>& states);

}  // namespace rankrun::worker::output
