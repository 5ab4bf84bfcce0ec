#include <csignal>

#include "cli/kubectl/command_line.h"
#include "common/base/text.h"
#include "common/base/threads.h"

namespace rankrun::kubectl {
namespace {

int dispatch(const CommandLine& line) {
  const bool prints_json = !line.output.empty();
  // These leave nothing behind, so a signal may end them at once.
  if (line.app.got_subcommand("status"))
    return status_command({line.cluster, prints_json}, line.status_job);
  if (line.app.got_subcommand("stacks"))
    return stacks_command({line.cluster, prints_json}, line.status_job);
  if (line.app.got_subcommand("logs")) return logs_command({line.cluster, prints_json}, line.logs);

  const StopOnSignal signals({SIGINT, SIGTERM, SIGHUP});
  const Context context{line.cluster, prints_json, signals.token(), signals.second_token()};
  if (line.app.got_subcommand("run")) return run_command(context, line.run);
  if (line.app.got_subcommand("fetch")) return fetch_command(context, line.fetch);
  return smoke_command(context, line.smoke);
}

int run_plugin(std::string_view program, const std::vector<std::string>& words) {
  std::signal(SIGPIPE, SIG_IGN);
  if (program.ends_with("kubectl_complete-rankrun")) {
    complete(words);
    return console::kSucceeded;
  }
  CommandLine line;
  try {
    line.parse(words);
  } catch (const CLI::ParseError& error) {
    return line.app.exit(error) == 0 ? console::kSucceeded : console::kInvalid;
  }
  return dispatch(line);
}

}  // namespace
}  // namespace rankrun::kubectl

int main(int argc, char** argv) {
  using namespace rankrun;
  try {
    return kubectl::run_plugin(argv[0], {argv + 1, argv + argc});
  } catch (...) {
    const Error error = current_error();
    say("{}", error.what());
    return error.reason() == Reason::InvalidSpec ? console::kInvalid : console::kFailed;
  }
}
