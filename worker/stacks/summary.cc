#include "worker/stacks/summary.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "common/base/crypto.h"
#include "common/base/plugin.h"
#include "common/base/text.h"

namespace rankrun::worker::stacks {
namespace {

constexpr size_t kMostNativeFrames = 32;
constexpr size_t kMostPythonFrames = 96;
constexpr size_t kMostOtherThreads = 8;
constexpr size_t kMostLineBytes = 200;

bool begins_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

bool is_in_libc(const Frame& frame) {
  return begins_with_any(frame.library, {"libc.", "libc-", "libpthread"});
}

bool is_rankruns(const Frame& frame) {
  return begins_with_any(frame.library, {"librankrun_", "rankrun", "libtvm_ffi", "_native."});
}

bool is_users(const Frame& frame) {
  return !frame.library.empty() && !is_in_libc(frame) && !is_rankruns(frame) &&
         frame.function != "_start" &&
         !begins_with_any(frame.library, {"vdso", "ld-", "libm.", "libstdc++", "libgcc", "libgomp",
                                          "libmpi", "libfabric", "libuc", "libcuda", "libnccl",
                                          "libtvm", "python", "libpython"});
}

bool is_rankruns(const PythonFrame& frame) { return frame.path.starts_with(library_folder()); }

bool is_users(const PythonFrame& frame) {
  return !frame.path.contains("/lib/python") && !frame.path.contains("-packages/") &&
         !frame.path.starts_with("<frozen");
}

// The program's call of the C library in which the thread is, if it is in one.
std::string libc_call_in(const Frames& frames) {
  std::string name;
  for (const Frame& frame : frames | std::views::take_while(is_in_libc)) name = frame.function;
  for (const std::string_view prefix : {"__GI_", "__libc_", "__"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  return name;
}

// What the innermost of the user's frames calls, and where.
std::string summary_of(const std::vector<PythonFrame>& frames, std::string call) {
  const auto users =
      std::ranges::find_if(frames, [](const auto& frame) { return is_users(frame); });
  const auto caller = users == frames.end() ? frames.begin() : users;
  for (const PythonFrame& callee : std::ranges::subrange(frames.begin(), caller)) {
    const bool is_wrapper = callee.function.starts_with('_') || callee.function.contains("wrap") ||
                            callee.function.starts_with("decorate");
    if (!is_wrapper) call = callee.function;
  }
  return fmt::format("{} at {}", call.empty() ? caller->function : call, caller->place);
}

std::string summary_of(const Frames& frames, const std::string& call, const Unwinder& unwinder) {
  auto caller = std::ranges::find_if(frames, [](const Frame& frame) { return is_users(frame); });
  if (caller == frames.end()) caller = std::ranges::find_if_not(frames, is_in_libc);
  if (caller == frames.end()) return call.empty() ? "code that cannot be read" : call;
  const std::string& own = caller->function.empty() ? caller->library : caller->function;
  if (const std::string source = is_users(*caller) ? unwinder.source_of(*caller) : "";
      !source.empty()) {
    return fmt::format("{} at {}", call.empty() ? own : call, source);
  }
  return call.empty() ? own : fmt::format("{} in {}", call, own);
}

// Within a call that waits, the frames differ from moment to moment.
Frames shown_frames(Frames frames, const std::optional<WaitingCall>& call, bool has_python) {
  if (call) frames.erase(frames.begin(), frames.begin() + static_cast<ptrdiff_t>(call->frame));
  const auto is_interpreters = [](const Frame& frame) {
    return begins_with_any(frame.library, {"python", "libpython"});
  };
  if (has_python) frames.erase(std::ranges::find_if(frames, is_interpreters), frames.end());
  const auto last =
      std::ranges::find_last_if(frames, [](const Frame& frame) { return is_users(frame); });
  if (!has_python && !last.empty()) frames.erase(last.begin() + 1, frames.end());
  if ((has_python || !last.empty()) && !frames.empty()) {
    frames.erase(std::remove_if(frames.begin() + 1, frames.end(),
                                [](const Frame& frame) { return is_rankruns(frame); }),
                 frames.end());
  }
  frames.resize(std::min(frames.size(), kMostNativeFrames));
  return frames;
}

std::vector<PythonFrame> shown_frames(std::vector<PythonFrame> frames) {
  const auto last =
      std::ranges::find_last_if_not(frames, [](const auto& frame) { return is_rankruns(frame); });
  if (!last.empty()) frames.erase(last.begin() + 1, frames.end());
  // This one runs the whole rank.
  std::erase_if(frames,
                [](const auto& frame) { return frame.path.ends_with("/rankrun_zygote.py"); });
  frames.resize(std::min(frames.size(), kMostPythonFrames));
  return frames;
}

}  // namespace

Stack summarise(const Reading& reading, const Unwinder& unwinder) {
  const std::optional<WaitingCall> waiting = waiting_call_in(reading.native);
  const std::string call = waiting ? waiting->name : libc_call_in(reading.native);
  const std::vector<PythonFrame> python = shown_frames(reading.python);
  const Frames native = shown_frames(reading.native, waiting, !python.empty());

  Stack stack{.summary = printable(
                  python.empty() ? summary_of(native, call, unwinder) : summary_of(python, call),
                  kMostLineBytes)};
  const auto add = [&](const std::string& function, const std::string& place) {
    stack.frames.push_back(printable(
        fmt::format("{} ({})", function.empty() ? "?" : function, place), kMostLineBytes));
  };
  for (const Frame& frame : native) {
    const std::string source = is_users(frame) ? unwinder.source_of(frame) : "";
    add(frame.function, source.empty() ? frame.library : source);
    if (python.empty() && is_users(frame)) stack.key += stack.frames.back();
  }
  for (const PythonFrame& frame : python) {
    add(frame.function, frame.place);
    stack.key += stack.frames.back();
  }
  for (const PythonThread& other : reading.others | std::views::take(kMostOtherThreads)) {
    if (other.frames.empty() || other.name == "rankrun") continue;
    stack.frames.push_back(
        printable(fmt::format("and the thread {}: {}", other.name, summary_of(other.frames, "")),
                  kMostLineBytes));
  }
  stack.key = sha256(stack.key);
  return stack;
}

}  // namespace rankrun::worker::stacks
