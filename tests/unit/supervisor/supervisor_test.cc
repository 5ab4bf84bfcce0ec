#include "worker/supervisor/supervisor.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <mutex>

#include "common/api/manifest.h"
#include "common/api/worker.h"
#include "common/base/crypto.h"
#include "common/policy/lifecycle.h"
#include "common/policy/workers.h"

namespace rankrun::worker::supervisor {
namespace {

// The operator's rules, for one job after another.
class OneJobAtATime final : public link::Handler {
 public:
  void begin(const Spec& spec) {
    const std::lock_guard lock(mutex_);
    spec_ = spec;
    status_ = {};
    policy::follow_spec(status_, spec_, now());
  }

  Location locate(const LocateRequest& request) override {
    const std::lock_guard lock(mutex_);
    return policy::locate(status_, spec_, request, "key", now());
  }

  Verdict advance(const Progress& progress) override {
    const std::lock_guard lock(mutex_);
    return policy::advance(status_, spec_, progress, now());
  }

 private:
  std::mutex mutex_;
  Spec spec_;
  Status status_;
};

// It takes over its process's signals, so it gets a process of its own.
TEST(SupervisorDeathTest, ServesOneJobAfterAnother) {
  const std::string folder = testing::TempDir() + "rankrun-" + random_hex(8);
  std::filesystem::create_directory(folder);
  const auto serve_all = [&] {
    std::filesystem::current_path(folder);
    OneJobAtATime rules;
    const net::HttpServer server = link::serve("127.0.0.1", 0, "key", rules, 2);
    Supervisor supervisor({.operator_endpoint = fmt::format("127.0.0.1:{}", server.port()),
                           .address = "127.0.0.1",
                           .launcher = ::getppid()});
    const auto serve = [&](const std::string& name, int ranks, const std::string& script) {
      Job job = parse_manifest(fmt::format(R"(
apiVersion: rankrun.dev/v1alpha1
kind: RankJob
metadata: {{name: {0}}}
spec: {{ranks: {1}, ranksPerPod: {1}, command: [sh, -c, '{2}'], outputs: ['{0}/{{rank}}']}}
)",
                                           name, ranks, script))
                    .front();
      job.uid = random_hex(16);
      rules.begin(job.spec);
      return supervisor.serve({job, 0, job_token("key", job.uid), folder + "/work-" + name})
          .has_succeeded();
    };
    const std::string script = "echo $RANK of $WORLD_SIZE > $RANKRUN_OUTPUT";
    ::_exit(serve("a", 2, script) && !serve("b", 1, "exit 3") && serve("c", 3, script) ? 0 : 1);
  };
  EXPECT_EXIT(serve_all(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(read_file(folder + "/a/1", 100), "1 of 2\n");
  EXPECT_EQ(read_file(folder + "/c/2", 100), "2 of 3\n");
  std::filesystem::remove_all(folder);
}

TEST(SupervisorDeathTest, ARefusedTokenEndsItAtOnce) {
  const auto serve = [] {
    OneJobAtATime rules;
    const net::HttpServer server = link::serve("127.0.0.1", 0, "new key", rules, 2);
    Supervisor supervisor(
        {.operator_endpoint = fmt::format("127.0.0.1:{}", server.port()), .address = "127.0.0.1"});
    Job job = parse_manifest(R"(
apiVersion: rankrun.dev/v1alpha1
kind: RankJob
metadata: {name: job}
spec: {ranks: 1, command: ['true']}
)")
                  .front();
    job.uid = "uid";
    ::_exit(
        supervisor.serve({job, 0, job_token("key", job.uid), testing::TempDir()}).has_succeeded()
            ? 0
            : 1);
  };
  EXPECT_EXIT(serve(), testing::ExitedWithCode(1), "AccessDenied.* refuses the job's token");
}

}  // namespace
}  // namespace rankrun::worker::supervisor
