#include "worker/supervisor/oom.h"

#include <fstream>
#include <string>
#include <vector>

namespace rankrun {
namespace {

std::vector<std::string> counter_files() {
  std::vector<std::string> files;
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const std::string group = line.substr(line.find('/'));
    if (line.starts_with("0::")) files.push_back("/sys/fs/cgroup" + group + "/memory.events");
    if (line.contains(":memory:")) {
      files.push_back("/sys/fs/cgroup/memory" + group + "/memory.oom_control");
      // A container on cgroup v1 has its own group mounted as the root.
      files.emplace_back("/sys/fs/cgroup/memory/memory.oom_control");
    }
  }
  return files;
}

}  // namespace

long oom_kills() {
  static const std::vector<std::string> files = counter_files();
  for (const std::string& path : files) {
    std::ifstream counters(path);
    std::string name;
    for (long count = 0; counters >> name >> count;) {
      if (name == "oom_kill") return count;
    }
  }
  return 0;
}

}  // namespace rankrun
