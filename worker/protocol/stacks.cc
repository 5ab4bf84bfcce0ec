#include "worker/protocol/stacks.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>

#include "common/base/text.h"

namespace rankrun::worker::inline protocol {
namespace {

std::string heading_of(const Stack& stack) {
  return fmt::format("{}: {}", name_ranks(stack.ranks), stack.summary);
}

}  // namespace

void merge(std::vector<Stack>& stacks) {
  std::map<std::tuple<Pose, std::string, std::string>, Stack> equal;
  for (Stack& stack : stacks) {
    const auto [first, is_new] = equal.try_emplace({stack.pose, stack.summary, stack.key}, stack);
    if (!is_new) std::ranges::copy(stack.ranks, std::back_inserter(first->second.ranks));
  }
  stacks.clear();
  for (Stack& stack : equal | std::views::values) {
    std::ranges::sort(stack.ranks);
    stack.ranks.erase(std::ranges::unique(stack.ranks).begin(), stack.ranks.end());
    stacks.push_back(std::move(stack));
  }
  std::ranges::sort(stacks, {}, [](const Stack& stack) {
    return std::tuple(stack.ranks.size(), stack.pose, stack.ranks);
  });
}

std::string in_one_line(const std::vector<Stack>& stacks) {
  constexpr size_t kMostOdd = 3;
  std::string line;
  for (size_t index = 0; index < stacks.size(); ++index) {
    if (index < kMostOdd || index + 1 == stacks.size()) {
      line += (index == 0 ? "" : index > kMostOdd ? "; ...; " : "; ") + heading_of(stacks[index]);
    }
  }
  return line;
}

std::string in_full(const std::vector<Stack>& stacks, size_t most_bytes) {
  for (size_t most_frames = 128;; most_frames /= 2) {
    std::string text;
    for (const Stack& stack : stacks) {
      text += (text.empty() ? "" : "\n") + heading_of(stack);
      for (const auto& frame : stack.frames | std::views::take(most_frames)) text += "\n  " + frame;
      if (most_frames > 0 && stack.frames.size() > most_frames) text += "\n  ...";
    }
    if (text.size() <= most_bytes || most_frames == 0) return printable(visible(text), most_bytes);
  }
}

}  // namespace rankrun::worker::inline protocol
