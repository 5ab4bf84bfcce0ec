#include "worker/supervisor/template_process.h"

#include <sys/socket.h>

#include "operator/api/worker_env.h"
#include "worker/rendezvous/socket.h"

namespace rankrun {
namespace {

Environment rank_environment(const Spec& spec) {
  Environment environment = own_environment();
  environment.erase(worker_env::kToken);
  for (const auto& [name, value] : spec.env) environment[name] = value;
  return environment;
}

}  // namespace

TemplateProcess::TemplateProcess(EventLoop& loop, const Setup& setup)
    : TemplateProcess(loop, setup, socket_pair(SOCK_SEQPACKET)) {}

TemplateProcess::TemplateProcess(EventLoop& loop, const Setup& setup, std::pair<Fd, Fd> channel)
    : channel_(std::move(channel.first)),
      process_({.arguments = {rankrun_program(), "template"},
                .environment = rank_environment(setup.job.spec),
                .descriptors = {channel.second.get(), memory_file(encode(setup)).get()}}),
      watch_(loop.watch(channel_.get(), [this] { receive(); })) {}

void TemplateProcess::order(const Order& order, std::span<const int> descriptors) {
  send_order(channel_.get(), order, descriptors);
}

void TemplateProcess::receive() {
  const std::optional<RankExit> exit = receive_exit(channel_.get());
  if (!exit) throw Error(Reason::SystemError, "the process that starts the ranks has ended");
  if (on_exit) on_exit(*exit);
}

}  // namespace rankrun
