#include "worker/protocol/requests.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "common/net/local_socket.h"

namespace rankrun::worker::inline protocol {

std::string rank_folder(const Pod& pod, const Placement& placement) {
  return fmt::format("{}/link-{}-{}", pod.work_folder, placement.group, placement.rank);
}

bool ask_supervisor(std::string_view request) {
  const char* folder = std::getenv(kRankFolderVariable);
  if (folder == nullptr) {
    throw Error(Reason::FunctionError, "this process is no rank: {} works only in a job", request);
  }
  const Fd socket = net::connect_in(folder);
  const std::string line = fmt::format("{}\n", request);
  ::send(socket.get(), line.data(), line.size(), MSG_NOSIGNAL);
  std::string answer;
  for (std::array<char, 256> block{}; !answer.ends_with('\n');) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(socket.get(), block.data(), block.size()));
    if (count <= 0) throw Error(Reason::FunctionError, "the rank's supervisor is gone");
    answer.append(block.data(), count);
  }
  answer.pop_back();
  if (answer.starts_with('!')) throw Error(Reason::FunctionError, "{}", answer.substr(1));
  return answer == "1";
}

}  // namespace rankrun::worker::inline protocol
