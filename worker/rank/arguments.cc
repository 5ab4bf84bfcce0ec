#include "worker/rank/arguments.h"

#include <cstring>

#include "operator/api/uris.h"
#include "worker/rank/kept_tensors.h"
#include "worker/sharding/tensor_file.h"
#include "worker/tensor/mesh.h"

namespace rankrun {
namespace {

class ArgumentFetcher {
 public:
  explicit ArgumentFetcher(const Assignment& task) : task_(task), job_(task.setup.job) {}

  std::vector<Tensor> shard() const try {
    const auto fetch = [this] { return fetch_shard(*task_.input); };
    const auto same_input = [this](int rank) {
      return input_uri(job_, rank) == input_uri(job_, task_.placement.rank);
    };
    return once(*task_.input, "shard", same_input, fetch);
  } catch (const Error& error) {
    const bool is_named = std::string_view(error.what()).starts_with(task_.input->redacted());
    throw Error(error.reason(), "input{} {}", is_named ? "" : ":", error.what());
  }

  Tensor tensor(const Argument& argument, size_t index) {
    const auto pieces_of = [&](int rank) {
      return pieces_at(mesh_, argument.shard, coordinates_of(mesh_, rank));
    };
    const std::vector<Piece> pieces = pieces_of(task_.placement.rank);
    if (argument.zeros) {
      Tensor zeros = host_tensor(dtype_named(argument.dtype).value(),
                                 box_of(*argument.zeros, argument.shard, pieces).shape);
      std::memset(zeros.data.get(), 0, zeros.byte_count());
      return zeros;
    }
    const storage::Uri uri(shared_uri(job_, argument.uri), task_.setup.base_folder);
    const auto fetch = [&] {
      TensorFile& file = files_.try_emplace(uri.text(), uri).first->second;
      const size_t found = file.find(argument.key);
      const Tensor whole = file.type(found, argument.dtype);
      Tensor own = file.read(found, box_of(whole.shape, argument.shard, pieces));
      own.dtype = whole.dtype;
      return std::vector{own};
    };
    const auto same_pieces = [&](int rank) { return pieces_of(rank) == pieces; };
    return once(uri, fmt::format("argument-{}", index), same_pieces, fetch).at(0);
  }

 private:
  // What is remote is kept if another of the pod's ranks, or another attempt, may want it too.
  std::vector<Tensor> once(const storage::Uri& uri, const std::string& name,
                           const std::function<bool(int)>& wants_it,
                           const std::function<std::vector<Tensor>()>& fetch) const {
    if (uri.local_path()) return fetch();
    std::vector<int> takers;
    const auto [first, count] = ranks_of_pod(job_.spec, task_.setup.pod_index);
    for (int rank = first; rank < first + count && takers.size() < 2; ++rank) {
      if (wants_it(rank)) takers.push_back(rank);
    }
    if (takers.size() == 1 && job_.spec.backoff_limit == 0) return fetch();
    const PodCache cache(task_.setup.work_folder, task_.placement.attempt);
    return fetch_once(cache, fmt::format("{}-{}", name, takers.front()), fetch);
  }

  const Assignment& task_;
  const Job& job_;
  const Mesh mesh_ = mesh_of(job_.spec);
  std::map<std::string, TensorFile> files_;
};

}  // namespace

Arguments fetch_arguments(const Assignment& task) {
  ArgumentFetcher fetcher(task);
  Arguments arguments;
  if (task.input) arguments.tensors = fetcher.shard();
  for (size_t index = 0; const Argument& argument : task.setup.job.spec.arguments) {
    try {
      if (argument.value) {
        arguments.values[arguments.tensors.size() + arguments.values.size()] = *argument.value;
      } else {
        arguments.tensors.push_back(fetcher.tensor(argument, index));
      }
    } catch (const Error& error) {
      throw error.within(fmt::format("spec.arguments[{}]", index));
    }
    ++index;
  }
  return arguments;
}

}  // namespace rankrun
