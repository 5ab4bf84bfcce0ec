// Runs collectives on request, on any device. The tests check what comes back.

#include <algorithm>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <rankrun/module.h>

#include "tests/modules/variable.h"
#include "tests/modules/variadic.h"

namespace {

using rankrun::Group;
using rankrun::Tensor;

// One line of the variable PLAN: "all_reduce 3 into 3,1,0 2,0".
struct Step {
  explicit Step(const std::string& line) {
    std::istringstream words(line);
    words >> name >> number >> form;
    for (std::string word; words >> word;) {
      std::vector<int>& members = groups.emplace_back();
      std::istringstream list(word);
      for (std::string rank; std::getline(list, rank, ',');) members.push_back(std::stoi(rank));
    }
  }

  std::string name;
  int number = 0;                        // The op, root or tag.
  std::string form;                      // Where the result goes: "new", "into" or "in_place".
  std::vector<std::vector<int>> groups;  // Each is a subgroup of the one before.
};

// A tensor like `tensor` whose first axis is scaled.
Tensor resized(const Tensor& tensor, int times, int over) {
  std::vector<int64_t> shape(tensor.shape().begin(), tensor.shape().end());
  if (shape.empty() && times > 1) shape = {1};
  if (!shape.empty()) shape[0] = shape[0] * times / over;
  return rankrun::empty(shape, tensor.dtype());
}

Tensor with_new_result(const Step& step, const Group& group, const Tensor& in) {
  const auto op = static_cast<rankrun::Op>(step.number);
  if (step.name == "all_reduce") return group.all_reduce(in, op);
  if (step.name == "reduce_scatter") return group.reduce_scatter(in, op);
  if (step.name == "all_gather") return group.all_gather(in);
  if (step.name == "all_to_all") return group.all_to_all(in);
  if (step.name == "gather") return group.gather(in, step.number).value_or(in);
  throw std::invalid_argument(step.name + " makes no new tensor");
}

Tensor with_given_result(const Step& step, const Group& group, const Tensor& in) {
  const auto op = static_cast<rankrun::Op>(step.number);
  const int rank = group.rank();
  const int size = group.size();
  const bool grows = step.name == "all_gather" || step.name == "gather";
  const bool shrinks = step.name == "reduce_scatter" || step.name == "scatter";
  Tensor out = step.form == "in_place" ? in : resized(in, grows ? size : 1, shrinks ? size : 1);
  const auto on_root = [&](const Tensor& tensor) {
    return rank == step.number ? std::optional<rankrun::Operand>(tensor) : std::nullopt;
  };

  if (step.name == "all_reduce") group.all_reduce(in, out, op);
  if (step.name == "reduce_scatter") group.reduce_scatter(in, out, op);
  if (step.name == "all_gather") group.all_gather(in, out);
  if (step.name == "all_to_all") group.all_to_all(in, out);
  if (step.name == "broadcast") group.broadcast(out, step.number);
  if (step.name == "scatter") group.scatter(on_root(in), out, step.number);
  if (step.name == "gather") group.gather(in, on_root(out), step.number);
  if (step.name == "barrier") group.barrier();
  if (step.name == "ring") {
    group.send_recv(in, (rank + 1) % size, out, (rank + size - 1) % size, step.number);
  }
  if (step.name == "shift") {
    if (rank + 1 < size) group.send(in, rank + 1, step.number);
    if (rank > 0) group.recv(out, rank - 1, step.number);
  }
  if (step.name == "mistag") rank == 0 ? group.send(in, 1, 1) : group.recv(out, 0, 2);

  const bool got_nothing =
      (step.name == "gather" && rank != step.number) || (step.name == "shift" && rank == 0);
  return got_nothing ? in : out;
}

// A rank that is no member, or that gets nothing, returns its input.
Tensor run(const Step& step, const Tensor& in) {
  Group group = rankrun::world();
  for (const std::vector<int>& members : step.groups) {
    if (std::ranges::find(members, group.rank()) == members.end()) return in;
    group = group.subgroup(members);
  }
  return (step.form == "new" ? with_new_result : with_given_result)(step, group, in);
}

// Step i of the plan turns argument i into result i.
Tensors follow_plan(const Tensors& arguments) {
  std::istringstream plan(variable("PLAN"));
  Tensors results;
  for (std::string line; std::getline(plan, line);) {
    results.push_back(run(Step(line), arguments[results.size()]));
  }
  return results;
}

// For two ranks with vectors a and b. It makes a tensor of 2 ^ DOUBLINGS copies of (a, b), which
// rank 0 broadcasts, both sum, and rank 0 sends. The result is every STRIDE-th element, backwards
// from the last, so that neither shard nor output has to be large.
Tensor large(Tensor tensor) {
  const Group world = rankrun::world();
  for (int i = std::stoi(variable("DOUBLINGS")); i > 0; --i) tensor = world.all_gather(tensor);
  const int64_t count = 2 * tensor.numel();
  const DLDataType dtype = tensor.dtype();

  tensor = world.gather(tensor).value_or(Tensor());
  if (world.rank() == 1) tensor = rankrun::empty({count}, dtype);
  world.broadcast(tensor);
  world.all_reduce(tensor, tensor);
  if (world.rank() == 0) {
    world.send(tensor, 1);
  } else {
    tensor = rankrun::empty({count}, dtype);
    world.recv(tensor, 0);
  }

  const int64_t stride = std::stoi(variable("STRIDE"));
  return tensor.as_strided(tvm::ffi::Shape{(count - 1) / stride + 1}, tvm::ffi::Shape{-stride},
                           count - 1);
}

}  // namespace

EXPORT_VARIADIC(main, follow_plan);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(large, large);
