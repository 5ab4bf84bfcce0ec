#include "worker/supervisor/zygote_process.h"

#include <dlfcn.h>
#include <sys/socket.h>

#include <array>
#include <exception>

#include "common/base/plugin.h"
#include "common/net/socket.h"
#include "worker/rank/processes.h"

namespace rankrun::worker::supervisor {
namespace {

std::string cpp_library() {
  Dl_info info{};
  ::dladdr(reinterpret_cast<void*>(&std::terminate), &info);
  return info.dli_fname;
}

Process::Options zygote_options(const Setup& setup, std::vector<int> descriptors, int output) {
  Process::Options options{.arguments = {rankrun_program(), "zygote"},
                           .environment = rank_environment(setup),
                           .descriptors = std::move(descriptors),
                           .output = output,
                           .errors = output,
                           .has_own_group = true};
  if (runtime_named(setup.job.spec.runtime).is_interpreted) {
    options.arguments = {find_python(options.environment),
                         library_folder() + "/python/rankrun_zygote.py"};
    // A Python may load an older C++ library as it starts. The script takes this entry out again.
    options.environment["LD_PRELOAD"].insert(0, cpp_library() + ':');
  }
  return options;
}

}  // namespace

ZygoteProcess::ZygoteProcess(net::EventLoop& loop, const Setup& setup)
    : ZygoteProcess(loop, setup, net::socket_pair(SOCK_SEQPACKET), make_pipe()) {
  if (!setup.job.spec.holds.empty()) order(Warm{setup.job.spec.device});
}

ZygoteProcess::ZygoteProcess(net::EventLoop& loop, const Setup& setup, std::pair<Fd, Fd> channel,
                             std::pair<Fd, Fd> output)
    : loop_(loop),
      options_(zygote_options(setup, {channel.second.get()}, output.second.get())),
      channel_(std::move(channel.first)),
      output_(loop, std::move(output.first), fmt::format("pod {}", setup.pod.index)),
      process_(options_) {}

bool ZygoteProcess::fits(const Setup& setup) const {
  const Process::Options wanted = zygote_options(setup, {}, -1);
  return wanted.arguments == options_.arguments && wanted.environment == options_.environment;
}

void ZygoteProcess::adopt(const Setup& setup, const PodMeters& meters) {
  order(Adopt{}, std::array{memory_file(encode_setup(setup)).get(), meters.file()});
  watch_ = loop_.watch(channel_.get(), [this] { receive(); });
}

void ZygoteProcess::order(const ToZygote& order, std::span<const int> descriptors) {
  net::send_packet(channel_.get(), encode(order), descriptors);
}

void ZygoteProcess::receive() {
  std::vector<Fd> none;
  const std::optional<std::string> packet = net::receive_packet(channel_.get(), none);
  if (!packet) {
    const Failure failure = rank::failure_of(process_.end());
    output_.flush();
    const std::string last_lines = output_.last_lines();
    if (failure.exit_code == kUnfitInterpreter)
      throw Error(Reason::MissingRuntime, "{}", last_lines);
    throw Error(Reason::SystemError, "the process that starts the ranks {}{}{}", failure.message,
                last_lines.empty() ? "" : ". Its last output:\n", last_lines);
  }
  if (on_exit) on_exit(std::get<RankExit>(decode<FromZygote>(*packet)));
}

}  // namespace rankrun::worker::supervisor
