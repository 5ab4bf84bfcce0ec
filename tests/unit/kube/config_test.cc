#include "operator/kube/config.h"

#include <filesystem>
#include <fstream>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "common/base/crypto.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "operator/kube/credentials.h"
#include "operator/kube/object.h"

namespace rankrun::kube {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class ConfigTest : public testing::Test {
 protected:
  ConfigTest() { std::filesystem::create_directory(folder_); }
  ~ConfigTest() override { std::filesystem::remove_all(folder_); }

  std::string write(const std::string& name, const std::string& text) const {
    std::ofstream(folder_ + "/" + name) << text;
    return folder_ + "/" + name;
  }

  std::string with_user(const std::string& user) const {
    return write("config",
                 "current-context: c\n"
                 "contexts: [{name: c, context: {cluster: k, user: u}}]\n"
                 "clusters: [{name: k, cluster: {server: 'https://api.invalid'}}]\n"
                 "users: [{name: u, user: " +
                     user + "}]\n");
  }

  // Credentials from a plugin that counts its runs in its token.
  Credentials counting_plugin(const std::string& expiry) const {
    const std::string script = fmt::format(
        R"(printf x >>runs; printf '{{"status": {{"token": "%s", "expirationTimestamp": "{}"}}}}' )"
        R"(`cat runs`)",
        expiry);
    return Credentials({.exec = ExecPlugin{.command = {"sh", "-c", "cd $HERE; " + script},
                                           .env = {{"HERE", folder_}}}});
  }

  const std::string folder_ = testing::TempDir() + "kube-" + random_hex(8);
};

TEST_F(ConfigTest, TheFirstFileToDefineANameWins) {
  const std::string first = write("first", R"(
contexts: [{name: other, context: {cluster: k, user: u, namespace: team}}]
users: [{name: u, user: {token: first}}])");
  const Config config = read_kubeconfig({first, with_user("{token: second}")}, {"other"});
  EXPECT_EQ(config.token.read(), "first");
  EXPECT_EQ(config.name_space, "team");
  EXPECT_EQ(config.server.host, "api.invalid");
}

TEST_F(ConfigTest, RelativePathsStartAtTheFile) {
  const Config config = read_kubeconfig({with_user("{tokenFile: t, exec: {command: ./p}}")}, {});
  EXPECT_EQ(config.token.file, folder_ + "/t");
  EXPECT_EQ(config.exec->command[0], folder_ + "/./p");
}

TEST_F(ConfigTest, ErrorsNameTheFileAndTheCause) {
  for (const auto& [user, cause] : {std::pair("{as: admin}", "\"as\" is not supported"),
                                    std::pair("{client-key-data: '?'}", "client-key-data"),
                                    std::pair("{token: [}", "line 4")}) {
    const std::string file = with_user(user);
    EXPECT_THAT([&] { read_kubeconfig({file}, {}); },
                ThrowsMessage<Error>(testing::AllOf(HasSubstr(file), HasSubstr(cause))));
  }
}

TEST_F(ConfigTest, AServiceAccountsTokenIsReadAgainOnceRefused) {
  write("namespace", "team");
  write("ca.crt", "PEM");
  write("token", "old\n");
  const Config config = read_service_account(folder_, endpoint_of("fd00::1", "443"));
  EXPECT_EQ(config.server.host, "fd00::1");
  EXPECT_EQ(config.server.authority, "PEM");
  EXPECT_EQ(config.name_space, "team");

  Credentials credentials(config);
  const auto old = credentials.current();
  EXPECT_EQ(old->token, "old");
  EXPECT_LE(old->expiry, now() + std::chrono::minutes(1));
  write("token", "new");
  credentials.discard(old);
  EXPECT_EQ(credentials.current()->token, "new");
}

TEST_F(ConfigTest, APluginRunsAgainOnlyWhenItsAnswerHasExpired) {
  Credentials lasting = counting_plugin("2200-01-01T00:00:00Z");
  EXPECT_EQ(lasting.current()->token, "x");
  EXPECT_EQ(lasting.current()->token, "x");
  for (const char* past : {"2000-01-01T00:00:00Z", "2000-01-01T00:00:00.123456789+02:00"}) {
    Credentials expired = counting_plugin(past);
    const std::string token = expired.current()->token;
    EXPECT_EQ(expired.current()->token, token + "x") << past;
  }
}

TEST_F(ConfigTest, AMissingPluginShowsItsHint) {
  const ExecPlugin plugin{.command = {folder_ + "/absent"}, .install_hint = "Install it."};
  EXPECT_THAT([&] { run_exec_plugin(plugin, {}); }, ThrowsMessage<Error>(HasSubstr("Install it.")));
}

TEST(ServerAt, SplitsAUrl) {
  const Server server = server_at("https://[::1]:6443/clusters/a/");
  EXPECT_EQ(std::tie(server.host, server.port, server.path_prefix),
            std::tuple("::1", 6443, "/clusters/a"));
  EXPECT_EQ(server_at("http://localhost").port, 80);
  for (const char* url : {"", "host:1", "https://", "https://a:0", "https://a:1x", "https://u@a"}) {
    EXPECT_THROW(server_at(url), Error) << url;
  }
}

RC_GTEST_PROP(Base64, DecodesWhatItEncodes, (const std::string& bytes)) {
  RC_ASSERT(from_base64(to_base64(bytes)) == bytes);
}

}  // namespace
}  // namespace rankrun::kube
