#include <poll.h>
#include <unistd.h>

#include <array>
#include <sstream>

#include <nlohmann/json.hpp>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "operator/kube/credentials.h"
#include "operator/kube/object.h"
#include "operator/kube/work_queue.h"

namespace rankrun::kube {
namespace {

constexpr std::chrono::seconds kTimeLimit(60);
constexpr size_t kMaxOutputBytes = size_t{1} << 20;

Environment environment_for(const ExecPlugin& plugin, const Server& server) {
  Json request = {{"apiVersion", plugin.api_version},
                  {"kind", "ExecCredential"},
                  {"spec", {{"interactive", false}}}};
  if (plugin.provide_cluster_info) {
    request["spec"]["cluster"] = {{"server", server.url},
                                  {"tls-server-name", server.tls_name},
                                  {"insecure-skip-tls-verify", server.insecure},
                                  {"certificate-authority-data", to_base64(server.authority)}};
  }
  Environment environment = plugin.env;
  environment["KUBERNETES_EXEC_INFO"] = request.dump();
  environment.merge(own_environment());
  return environment;
}

std::string read_to_end(const Fd& pipe) {
  const Clock::time_point deadline = Clock::now() + kTimeLimit;
  std::string output;
  std::array<char, 4096> block;
  while (output.size() <= kMaxOutputBytes) {
    pollfd readable{.fd = pipe.get(), .events = POLLIN};
    const auto left = std::chrono::ceil<Delay>(deadline - Clock::now()).count();
    if (left <= 0 || TEMP_FAILURE_RETRY(::poll(&readable, 1, left)) <= 0) {
      throw Error(Reason::AccessDenied, "it did not finish in {} s", kTimeLimit.count());
    }
    const ssize_t count =
        checked(::read(pipe.get(), block.data(), block.size()), "read its output");
    if (count == 0) return output;
    output.append(block.data(), count);
  }
  throw Error(Reason::AccessDenied, "it printed more than {} bytes", kMaxOutputBytes);
}

std::string output_of(const ExecPlugin& plugin, const Server& server) {
  auto [reading, writing] = make_pipe();
  Process child({.arguments = plugin.command,
                 .environment = environment_for(plugin, server),
                 .output = writing.get()});
  writing = Fd();
  std::string output = read_to_end(reading);
  if (child.wait() != 0) throw Error(Reason::AccessDenied, "it failed");
  return output;
}

// Plugins write any form of RFC 3339, where the API server keeps to UTC.
Time expiry_at(std::string stamp) {
  if (const size_t dot = stamp.find('.'); dot != stamp.npos) {
    stamp.erase(dot, stamp.find_first_not_of("0123456789", dot + 1) - dot);
  }
  if (stamp.ends_with('Z')) stamp.replace(stamp.size() - 1, 1, "+00:00");
  std::istringstream stream(stamp);
  Time time;
  return stream >> std::chrono::parse("%FT%T%Ez", time) ? time : Time::max();
}

Credential credential_in(const std::string& output) {
  // A parse error would quote the output, which is secret.
  const Json answer = Json::parse(output, nullptr, /*allow_exceptions=*/false);
  Credential credential{.token = text(answer, {"status", "token"}),
                        .certificate = text(answer, {"status", "clientCertificateData"}),
                        .private_key = text(answer, {"status", "clientKeyData"}),
                        .expiry = expiry_at(text(answer, {"status", "expirationTimestamp"}))};
  if (credential.token.empty() && credential.certificate.empty()) {
    throw Error(Reason::AccessDenied, "it printed no ExecCredential with a token or certificate");
  }
  return credential;
}

}  // namespace

Credential run_exec_plugin(const ExecPlugin& plugin, const Server& server) {
  try {
    return credential_in(output_of(plugin, server));
  } catch (const Error& error) {
    throw Error(Reason::AccessDenied, "no credential from the exec plugin {}: {}{}{}",
                plugin.command[0], error.what(), plugin.install_hint.empty() ? "" : ". ",
                plugin.install_hint);
  }
}

}  // namespace rankrun::kube
