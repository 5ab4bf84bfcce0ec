#include <nlohmann/json.hpp>

#include "cli/kubectl/commands.h"
#include "common/base/text.h"
#include "common/net/socket.h"
#include "operator/kube/port_forward.h"

namespace rankrun::kubectl {
namespace {

Json ask_pod_0(const RemoteJob& job) {
  const Status& status = job.status();
  std::vector<RemotePod> pods = job.pods({0});
  std::erase_if(pods, [&](const RemotePod& pod) {
    return pod.record.generation != generation_of(status, 0);
  });
  if (pods.empty()) throw Error(Reason::PodLost, "the job's pod 0 is gone");

  const Target& target = job.target();
  kube::PortForward stream(target.config.server, *kube::Credentials(target.config).current(),
                           target.name_space, pods.front().record.name,
                           std::stoi(net::split_endpoint(status.coordinator).second), {});
  std::string line;
  while (!line.ends_with('\n')) line += stream.receive();
  return Json::parse(line);
}

}  // namespace

int stacks_command(const Context& context, const std::string& name) {
  const RemoteJob job = RemoteJob::named(find_target(context.cluster), name);
  const Status& status = job.status();
  Json answer;
  if (status.phase == Phase::Running && !status.coordinator.empty()) {
    answer = ask_pod_0(job);
  } else if (status.failure && !status.failure->stacks.empty()) {
    say("{} does not run; these are the stacks of its last failure", job.job().name);
    answer["text"] = status.failure->stacks;
  } else {
    throw Error(Reason::BadInput, "the job {} has no ranks that run: it is {}", job.job().name,
                name_of(status.phase));
  }
  if (context.prints_json) {
    console::print_json(answer);
  } else {
    fmt::print("{}\n", visible(answer.at("text").get<std::string>()));
  }
  return console::kSucceeded;
}

}  // namespace rankrun::kubectl
