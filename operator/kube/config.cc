#include "operator/kube/config.h"

#include <unistd.h>

#include <charconv>
#include <ranges>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/host.h"
#include "common/base/text.h"

namespace rankrun::kube {
namespace {

constexpr size_t kMaxSourceBytes = size_t{1} << 20;
constexpr const char* kServiceAccount = "/var/run/secrets/kubernetes.io/serviceaccount";

// kubectl passes over the files in the list that do not exist.
std::vector<std::string> existing_files(const std::string& list) {
  std::vector<std::string> files;
  for (const auto part : std::views::split(list, ':')) {
    std::string file(part.begin(), part.end());
    if (::access(file.c_str(), F_OK) == 0) files.push_back(std::move(file));
  }
  if (files.empty()) throw Error(Reason::SystemError, "no file in KUBECONFIG exists: {}", list);
  return files;
}

}  // namespace

std::string Source::read() const { return file.empty() ? data : read_file(file, kMaxSourceBytes); }

Config load_config(const std::string& kubeconfig, const Choice& choice) {
  if (!kubeconfig.empty()) return read_kubeconfig({kubeconfig}, choice);
  if (const std::string list = first_variable({"KUBECONFIG"}); !list.empty()) {
    return read_kubeconfig(existing_files(list), choice);
  }
  const std::string host = first_variable({"KUBERNETES_SERVICE_HOST"});
  if (host.empty() || !choice.context.empty()) {
    throw Error(Reason::SystemError, "{}: pass --kubeconfig or set KUBECONFIG",
                choice.context.empty() ? "this is not a pod" : "a context needs a kubeconfig file");
  }
  return read_service_account(kServiceAccount,
                              endpoint_of(host, first_variable({"KUBERNETES_SERVICE_PORT"})));
}

Config read_service_account(const std::string& folder, std::string_view host_and_port) {
  Config config{.server = server_at(fmt::format("https://{}", host_and_port)),
                .name_space = read_file(folder + "/namespace", kMaxSourceBytes),
                .token = {.file = folder + "/token"}};
  config.server.authority = read_file(folder + "/ca.crt", kMaxSourceBytes);
  return config;
}

Server server_at(std::string_view url) {
  const Error malformed(Reason::SystemError, "the server \"{}\" is not an http(s) URL",
                        redact_uri(url));
  Server server{.url = std::string(url), .tls = url.starts_with("https://")};
  if (!server.tls && !url.starts_with("http://")) throw Error(malformed);
  url.remove_prefix(url.find("//") + 2);
  while (url.ends_with('/')) url.remove_suffix(1);

  std::string_view host = url.substr(0, url.find('/'));
  server.path_prefix = url.substr(host.size());
  server.port = server.tls ? 443 : 80;
  if (const size_t colon = host.rfind(':'); colon != host.npos && !host.ends_with(']')) {
    const auto [end, error] = std::from_chars(host.begin() + colon + 1, host.end(), server.port);
    if (error != std::errc() || end != host.end()) throw Error(malformed);
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || host.contains('@') || server.port < 1 || server.port > 65535) {
    throw Error(malformed);
  }
  server.host = host;
  return server;
}

}  // namespace rankrun::kube
