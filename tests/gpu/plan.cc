#include "tests/gpu/plan.h"

#include <algorithm>
#include <cmath>
#include <random>

#include <fmt/ranges.h>

namespace rankrun::worker::collective {
namespace {

Values reduced(const std::vector<Values>& inputs, ReduceOp op, DType dtype) {
  Values result = inputs[0];
  for (size_t i = 0; i < result.size(); ++i) {
    for (size_t member = 1; member < inputs.size(); ++member) {
      const double value = inputs[member][i];
      if (op == ReduceOp::Sum || op == ReduceOp::Average) result[i] += value;
      if (op == ReduceOp::Product) result[i] *= value;
      if (op == ReduceOp::Min) result[i] = std::min(result[i], value);
      if (op == ReduceOp::Max) result[i] = std::max(result[i], value);
    }
    if (op == ReduceOp::Average) result[i] /= inputs.size();
    if (name_of(dtype).contains("int")) result[i] = std::trunc(result[i]);
  }
  return result;
}

Values joined(const std::vector<Values>& parts) {
  Values whole;
  for (const Values& part : parts) whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

}  // namespace

std::string Step::line() const {
  return fmt::format("{} {} {} {}", name, number, form, fmt::join(members, ","));
}

Values Step::input(int rank) const {
  std::mt19937 random(rank);
  std::uniform_int_distribution<int> small(name_of(dtype).starts_with('u') ? 0 : -3, 3);
  Values values(count);
  for (double& value : values) value = small(random);
  return values;
}

Values Step::expected(int rank) const {
  const int size = members.size();
  const int place = std::ranges::find(members, rank) - members.begin();
  if (place == size) return input(rank);

  std::vector<Values> inputs(size);
  for (int i = 0; i < size; ++i) inputs[i] = input(members[i]);
  const auto own_part = [&](const Values& whole) {
    return Values(whole.begin() + place * count / size, whole.begin() + (place + 1) * count / size);
  };
  const auto op = static_cast<ReduceOp>(number);

  if (name == "all_reduce") return reduced(inputs, op, dtype);
  if (name == "reduce_scatter") return own_part(reduced(inputs, op, dtype));
  if (name == "all_gather" || (name == "gather" && place == number)) return joined(inputs);
  if (name == "all_to_all") {
    std::ranges::transform(inputs, inputs.begin(), own_part);
    return joined(inputs);
  }
  if (name == "broadcast") return inputs[number];
  if (name == "scatter") return own_part(inputs[number]);
  if (name == "ring") return inputs[(place + size - 1) % size];
  if (name == "shift") return inputs[std::max(place - 1, 0)];
  return inputs[place];
}

std::vector<Step> every_collective(DType dtype, int count, const std::vector<int>& members) {
  std::vector<Step> steps;
  const auto add = [&](const char* name, int number, const char* form) {
    steps.push_back({name, number, form, dtype, count, members});
  };
  for (int op = 0; op <= static_cast<int>(ReduceOp::Average); ++op) {
    add("all_reduce", op, "new");
    add("all_reduce", op, "in_place");
    add("reduce_scatter", op, "new");
  }
  const int last = members.size() - 1;
  add("all_gather", 0, "new");
  add("all_to_all", 0, "new");
  add("broadcast", last, "in_place");
  add("scatter", last, "into");
  add("gather", last, "new");
  add("ring", 7, "into");
  add("shift", 9, "into");
  add("barrier", 0, "in_place");
  return steps;
}

}  // namespace rankrun::worker::collective
