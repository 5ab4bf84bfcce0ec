#include "cli/kubectl/target.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>

#include "cli/kubectl/outputs.h"
#include "common/api/limits.h"
#include "common/base/fd.h"
#include "common/base/host.h"
#include "operator/kube/object.h"

namespace rankrun::kubectl {
namespace {

kube::Config stored_config(const ClusterFlags& flags) {
  if (!flags.kubeconfig.empty() || !first_variable({"KUBECONFIG"}).empty()) {
    return kube::load_config(flags.kubeconfig, flags.choice);
  }
  const std::string usual = first_variable({"HOME"}) + "/.kube/config";
  if (std::filesystem::exists(usual)) return kube::load_config(usual, flags.choice);
  return flags.server.empty() ? kube::load_config("", flags.choice) : kube::Config{};
}

void override_server(kube::Server& server, const ClusterFlags& flags) {
  if (!flags.server.empty()) {
    const kube::Server stored = std::exchange(server, kube::server_at(flags.server));
    server.authority = stored.authority;
    server.insecure = stored.insecure;
  }
  if (!flags.authority.empty()) server.authority = kube::Source{.file = flags.authority}.read();
  if (!flags.tls_name.empty()) server.tls_name = flags.tls_name;
  server.insecure = flags.insecure || (server.insecure && flags.authority.empty());

  if (!flags.as_user.empty()) server.headers.emplace("Impersonate-User", flags.as_user);
  for (const std::string& group : flags.as_groups) {
    server.headers.emplace("Impersonate-Group", group);
  }
  for (const auto& [name, value] : server.headers) {
    if (std::ranges::any_of(value, [](unsigned char c) { return c < ' '; })) {
      throw Error(Reason::InvalidSpec, "--as and --as-group take no control characters");
    }
  }
}

std::string settings_path() {
  const std::string folder = first_variable({"XDG_CONFIG_HOME"});
  return (folder.empty() ? first_variable({"HOME"}) + "/.config" : folder) + "/rankrun/config.json";
}

kube::Json read_settings() {
  const std::string path = settings_path();
  if (!std::filesystem::exists(path)) return kube::Json::object();
  kube::Json settings =
      kube::Json::parse(read_file(path, kMaxManifestBytes), nullptr, /*allow_exceptions=*/false);
  if (!settings.is_object() || !settings.value("staging", kube::Json::object()).is_object()) {
    throw Error(Reason::BadInput,
                R"({} is not of the form {{"staging": {{SERVER: URI}}}}: mend or delete it)", path);
  }
  return settings;
}

}  // namespace

Target find_target(const ClusterFlags& flags) {
  kube::Config config = stored_config(flags);
  override_server(config.server, flags);
  if (!flags.token.empty()) config.token = {.data = flags.token};
  if (!flags.certificate.empty()) config.certificate = {.file = flags.certificate};
  if (!flags.private_key.empty()) config.private_key = {.file = flags.private_key};

  kube::Client client(config);
  if (flags.request_seconds > 0) {
    client = client.hurried(
        std::chrono::ceil<kube::Delay>(std::chrono::duration<double>(flags.request_seconds)));
  }
  const std::string& name_space = flags.name_space.empty() ? config.name_space : flags.name_space;
  return {client, checked_name(name_space, "namespace"), config.server.url, config};
}

std::string checked_name(const std::string& name, std::string_view kind) {
  if (!kube::is_object_name(name)) {
    throw Error(Reason::InvalidSpec, "{:?} cannot be the name of a {}", name, kind);
  }
  return name;
}

std::string remembered_staging(const std::string& server) {
  return kube::text(read_settings(), {"staging", server});
}

void remember_staging(const std::string& server, const std::string& staging) {
  kube::Json settings = read_settings();
  if (kube::text(settings, {"staging", server}) == staging) return;
  settings["staging"][server] = staging;
  save(settings_path(), settings.dump(2) + '\n');
}

}  // namespace rankrun::kubectl
