#include <filesystem>

#include <yaml-cpp/yaml.h>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "operator/kube/config.h"
#include "operator/kube/object.h"

namespace rankrun::kube {
namespace {

constexpr size_t kMaxKubeconfigBytes = size_t{16} << 20;

// A mapping in a kubeconfig file.
struct Section {
  YAML::Node node;
  std::string file;

  bool has(const std::string& key) const {
    return node.IsMap() && node[key] && !node[key].IsNull();
  }
  Section child(const std::string& key) const {
    return {has(key) ? node[key] : YAML::Node(), file};
  }
  std::string text(const std::string& key) const { return child(key).node.Scalar(); }
  bool flag(const std::string& key) const { return child(key).node.as<bool>(false); }

  // A relative path starts at the file's folder.
  std::string path(const std::string& key) const {
    if (text(key).empty()) return "";
    return std::filesystem::absolute(file).parent_path() / text(key);
  }

  // The bytes in KEY-data, or else the file that KEY names.
  Source source(const std::string& key) const {
    const std::string encoded = text(key + "-data");
    if (encoded.empty()) return {.file = path(key)};
    try {
      return {.data = from_base64(encoded)};
    } catch (const Error& error) {
      throw error.within(fmt::format("{}: {}-data", file, key));
    }
  }

  // Ignoring one of these would connect in another way, or as someone else, than the file says.
  void refuse(std::initializer_list<const char*> keys) const {
    for (const char* key : keys) {
      if (has(key)) throw Error(Reason::SystemError, "{}: \"{}\" is not supported", file, key);
    }
  }
};

Section load(const std::string& file) {
  try {
    return {YAML::Load(read_file(file, kMaxKubeconfigBytes)), file};
  } catch (const YAML::Exception& error) {
    throw Error(Reason::SystemError, "{}: line {}: {}", file, error.mark.line + 1, error.msg);
  }
}

// The cluster, context or user of this name.
Section find(const std::vector<Section>& roots, const std::string& kind, const std::string& name) {
  for (const Section& root : roots) {
    const Section list = root.child(kind + "s");
    if (!list.node.IsSequence()) continue;
    for (const YAML::Node& item : list.node) {
      const Section entry{item, root.file};
      if (entry.text("name") == name) return entry.child(kind);
    }
  }
  throw Error(Reason::SystemError, "{}: there is no {} named \"{}\"", roots[0].file, kind, name);
}

std::string current_context(const std::vector<Section>& roots) {
  for (const Section& root : roots) {
    if (std::string name = root.text("current-context"); !name.empty()) return name;
  }
  throw Error(Reason::SystemError, "{}: there is no current-context: pass --context",
              roots[0].file);
}

Server read_cluster(const Section& cluster) {
  cluster.refuse({"proxy-url"});
  Server server = server_at(cluster.text("server"));
  server.authority = cluster.source("certificate-authority").read();
  server.tls_name = cluster.text("tls-server-name");
  server.insecure = cluster.flag("insecure-skip-tls-verify");
  return server;
}

ExecPlugin read_exec(const Section& exec) {
  const std::string program = exec.text("command");
  ExecPlugin plugin{.api_version = exec.text("apiVersion"),
                    .command = {program.contains('/') ? exec.path("command") : program},
                    .install_hint = exec.text("installHint"),
                    .provide_cluster_info = exec.flag("provideClusterInfo")};
  const Section arguments = exec.child("args");
  for (const YAML::Node& argument : arguments.node) plugin.command.push_back(argument.Scalar());
  const Section variables = exec.child("env");
  for (const YAML::Node& item : variables.node) {
    const Section variable{item, exec.file};
    plugin.env[variable.text("name")] = variable.text("value");
  }
  return plugin;
}

void read_user(const Section& user, Config& config) {
  user.refuse({"auth-provider", "username", "as", "as-uid", "as-groups"});
  config.token = {.data = user.text("token"), .file = user.path("tokenFile")};
  config.certificate = user.source("client-certificate");
  config.private_key = user.source("client-key");
  if (user.has("exec")) config.exec = read_exec(user.child("exec"));
}

}  // namespace

Config read_kubeconfig(const std::vector<std::string>& files, const Choice& choice) {
  std::vector<Section> roots;
  roots.reserve(files.size());
  for (const std::string& file : files) roots.push_back(load(file));

  const Section chosen =
      find(roots, "context", choice.context.empty() ? current_context(roots) : choice.context);
  const std::string cluster = choice.cluster.empty() ? chosen.text("cluster") : choice.cluster;
  Config config{.server = read_cluster(find(roots, "cluster", cluster))};
  if (const std::string name = chosen.text("namespace"); !name.empty()) config.name_space = name;
  if (const std::string name = choice.user.empty() ? chosen.text("user") : choice.user;
      !name.empty()) {
    read_user(find(roots, "user", name), config);
  }
  return config;
}

}  // namespace rankrun::kube
