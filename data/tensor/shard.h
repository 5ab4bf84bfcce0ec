#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "data/tensor/stored.h"

// A shard file: one or more complete .npy records, back to back.
namespace rankrun::inline tensor {

// Calls `visit` for each record in a file of `size` bytes, once its header is read and its data is
// known to be there. Throws BadInput with the record and the cause; the caller adds the file's
// name.
void visit_records(uint64_t size, const ReadAt& read,
                   const std::function<void(const StoredTensor&)>& visit);

// The records' tensors, read straight into memory from `allocate`. Those of opaque bytes are
// refused, unless `opaque_dtype` says what they are.
std::vector<Tensor> read_shard(uint64_t size, const ReadAt& read, const Allocate& allocate,
                               std::string_view opaque_dtype = "");

// For a file that is not what its name says: "it is ...", by its first bytes, or else `otherwise`.
std::string what_it_is(std::string_view start, std::string_view otherwise);

}  // namespace rankrun::inline tensor
