#include "worker/stacks/python.h"

#include <algorithm>
#include <thread>

#include <nlohmann/json.hpp>

#include "common/api/json.h"
#include "common/base/fd.h"
#include "common/base/plugin.h"
#include "common/base/process.h"
#include "worker/stacks/proc.h"

namespace rankrun::worker::stacks {
namespace {

// A stack that changes as it is read makes a try fail.
constexpr int kTries = 3;
constexpr std::chrono::seconds kPatience(3);
constexpr size_t kMostBytes = 64 << 20;

Json run_py_spy(pid_t process) {
  const Fd output = memory_file("");
  const Fd errors = memory_file("");
  Process spy({.arguments = {library_folder() + "/py-spy", "dump", "--nonblocking", "--json",
                             "--pid", std::to_string(process)},
               .output = output.get(),
               .errors = errors.get()});
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!spy.poll() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return Json::parse(read_file(fmt::format("/proc/self/fd/{}", output.get()), kMostBytes), nullptr,
                     /*allow_exceptions=*/false);
}

std::string text_in(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

}  // namespace

std::vector<PythonThread> python_threads_of(pid_t process) {
  if (!libraries_of(process).has_python) return {};
  Json dump;
  for (int tries = 0; tries < kTries && !dump.is_array(); ++tries) dump = run_py_spy(process);
  if (!dump.is_array()) return {};

  std::vector<PythonThread> threads;
  for (const Json& each : dump) {
    const Json& id = each.at("os_thread_id");
    PythonThread& thread =
        threads.emplace_back(id.is_number() ? id.get<pid_t>() : 0, text_in(each, "thread_name"));
    for (const Json& frame : each.at("frames")) {
      thread.frames.push_back(
          {text_in(frame, "name"), text_in(frame, "filename"),
           fmt::format("{}:{}", text_in(frame, "short_filename"), frame.value("line", 0))});
    }
  }
  // The oldest comes last. After a fork, Python may still have its parent's id for it.
  if (!threads.empty() && !std::ranges::contains(threads, process, &PythonThread::id))
    threads.back().id = process;
  return threads;
}

}  // namespace rankrun::worker::stacks
