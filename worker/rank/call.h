#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "data/folders/listing.h"
#include "data/tensor/comparison.h"
#include "worker/output/results.h"
#include "worker/runtime/runtime.h"

namespace rankrun::worker::rank {

// Something that a call reads.
struct Source {
  storage::Uri uri;
  bool is_common = true;  // Every call of the session reads the same: its URI has no {item}.
  std::string kept_as;    // For tensors that the pod fetches only once: their name in its cache.
};

// A tensor of spec.arguments.
struct TensorArgument {
  size_t index = 0;
  Argument wanted;
  std::optional<Source> source;  // None for zeros.
  std::vector<Piece> pieces;     // The rank's.
};

struct FolderOutput {
  storage::Uri uri;
  std::optional<std::string> working_path;
  bool is_every_ranks = false;  // Its URI has no {rank}.
  std::string report;
  std::function<bool(std::string_view path)> is_working_path;  // Within any rank's or item's.
};

// One rank's part in one call: the job's only one, or an item's.
struct Call {
  std::string item;
  bool is_rehearsal = false;  // It only readies what all items have in common.

  // The function: a module's, or a command.
  std::optional<Source> module;
  std::string module_sha256;
  std::string function;  // Empty in a rehearsal if each item has its own.
  std::string driver;
  std::vector<std::pair<std::string, Source>> parameters;  // By scope.
  std::vector<std::string> command;
  std::vector<std::pair<ExtraFile, Source>> files;
  std::function<folders::OwnOutputs()> own_outputs;  // On demand, since it holds all items' names.
  std::optional<Benchmark> benchmark;
  std::string fingerprint;

  // Its arguments.
  std::optional<Source> input;
  std::vector<TensorArgument> tensors;
  std::vector<runtime::PlacedValue> values;
  std::string opaque_dtype;

  // Its destinations.
  output::ResultPlan results;
  std::optional<storage::Uri> output;
  std::optional<storage::Uri> first_ranks_output;  // On the other ranks, if only rank 0 has one.
  std::optional<FolderOutput> folder;              // In place of those.
  std::optional<Source> expected;
  Tolerance tolerance;

  // The file whose name says what kind of output the function is to give. Null if there is none.
  const storage::Uri* destination() const {
    return output ? &*output : expected ? &expected->uri : nullptr;
  }

  bool has_working_path() const { return folder && folder->working_path; }

  bool fetches(const Source& source) const { return source.is_common || !is_rehearsal; }

  // Then it has a working folder of its own.
  bool has_own_files() const {
    return std::ranges::any_of(files, [](const auto& file) { return !file.second.is_common; });
  }
};

// The call of an item, by its name. A job without items has only "". With none, it is a rehearsal.
Call make_call(const Setup& setup, const Placement& placement,
               const std::optional<std::string>& item);

// A tensor argument in host memory.
struct FetchedTensor {
  Tensor tensor;
  std::optional<int> shared_as;  // If every item gets this tensor: what tells it from the others.
};

// A call, and what the session has fetched for it. Paths are of local files.
struct Fetched : Call {
  std::string scratch;  // An empty folder that lasts as long as the call.
  output::RankRecord record;
  std::string module_path;
  std::vector<std::pair<std::string, std::string>> parameter_paths;
  std::vector<FetchedTensor> arguments;
  std::string input_path;                  // Unless the input is read as tensors.
  std::optional<storage::Uri> input_copy;  // If it was fetched as a file, and holds tensors.
  std::string expected_path;
  std::string output_path;  // Of a folder, or of a command's file.
};

}  // namespace rankrun::worker::rank
