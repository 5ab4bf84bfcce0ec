#include "worker/supervisor/packages.h"

#include <csignal>
#include <nlohmann/json.hpp>

#include "common/api/limits.h"
#include "common/api/uris.h"
#include "common/base/plugin.h"
#include "common/base/text.h"
#include "data/storage/storage.h"
#include "worker/supervisor/zygote_process.h"

namespace rankrun::worker::supervisor {

// worker/python/rankrun_packages.py does the work, in the ranks' interpreter and with their
// variables, which hold the settings of the index and the credentials for storage.
bool install_requirements(net::EventLoop& loop, Setup& setup,
                          const std::optional<Packages>& resolved,
                          const std::function<bool()>& is_stopped) {
  const Spec& spec = setup.job.spec;
  Json request = {{"lines", spec.requirements},
                  {"work", setup.pod.work_folder},
                  {"isLocal", setup.pod.single_machine},
                  {"mostPackages", kMaxPackages}};
  if (resolved) request["resolved"] = *resolved;
  if (!spec.requirements_uri.empty()) {
    const storage::Uri uri(shared_uri(setup.job, spec.requirements_uri), setup.pod.base_folder);
    request[uri.local_path() ? "path" : "uri"] = uri.text();
  }

  const Environment environment = rank_environment(setup);
  const Fd question = memory_file(json_text(request));
  const Fd answer = memory_file("");
  auto [output, its_output] = make_pipe();
  LogForwarder log(loop, std::move(output), fmt::format("pod {}", setup.pod.index));
  Process installer(
      {.arguments = {find_python(environment), library_folder() + "/python/rankrun_packages.py"},
       .environment = environment,
       .descriptors = {question.get(), answer.get()},
       .output = its_output.get(),
       .errors = its_output.get(),
       .has_own_group = true});
  while (!installer.poll()) {
    if (!loop.run_until(is_stopped, std::chrono::milliseconds(5))) continue;
    ::kill(-installer.id(), SIGKILL);
    return false;
  }
  log.flush();

  const std::string text = read_file(fmt::format("/proc/self/fd/{}", answer.get()), 1 << 20);
  if (text.empty()) {
    throw Error(Reason::MissingRuntime, "spec.requirements: the installer has failed:\n{}",
                log.last_lines());
  }
  const Json result = Json::parse(text);
  if (result.contains("reason")) {
    throw Error(reason_named(result.at("reason").get<std::string>()), "spec.requirements: {}",
                redact_text(result.at("message").get<std::string>()));
  }
  Software& software = setup.pod.software;
  software.packages = result.at("packages");
  software.digest = result.at("digest");
  software.environment = result.at("environment");
  software.site_packages = result.at("sitePackages");
  return true;
}

}  // namespace rankrun::worker::supervisor
