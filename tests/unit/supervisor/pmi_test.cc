#include "worker/supervisor/pmi.h"

#include <gtest/gtest.h>

#include <map>
#include <tuple>

#include "common/base/error.h"

namespace rankrun::worker::supervisor {
namespace {

struct RecordingHost : PmiHost {
  std::string store_name() const override { return "rankrun"; }
  void put(const std::string& key, const std::string& value) override { store[key] = value; }
  std::optional<std::string> get(const std::string& key) override {
    return store.contains(key) ? std::optional(store[key]) : std::nullopt;
  }
  void enter_barrier() override { ++barriers; }
  void abort(int code) override { exit_code = code; }

  std::map<std::string, std::string> store;
  int barriers = 0;
  int exit_code = 0;
};

TEST(Pmi, StoresValuesWithSpacesAndEqualsSigns) {
  RecordingHost host;
  EXPECT_EQ(serve_pmi("cmd=put kvsname=rankrun key=card value=a b key=c", 2, 1, host),
            "cmd=put_result rc=0\n");
  EXPECT_EQ(serve_pmi("cmd=get kvsname=rankrun key=card", 2, 1, host),
            "cmd=get_result rc=0 value=a b key=c\n");
  EXPECT_EQ(serve_pmi("cmd=get kvsname=rankrun key=c", 2, 1, host),
            "cmd=get_result rc=-1 msg=key_not_found\n");
}

TEST(Pmi, MapsRanksToHosts) {
  RecordingHost host;
  for (const auto& [ranks, per_host, mapping] : {std::tuple(4, 1, "(vector,(0,4,1))"),
                                                 {5, 2, "(vector,(0,2,2),(2,1,1))"},
                                                 {3, 8, "(vector,(0,1,3))"}}) {
    EXPECT_EQ(serve_pmi("cmd=get key=PMI_process_mapping", ranks, per_host, host),
              fmt::format("cmd=get_result rc=0 value={}\n", mapping));
  }
  EXPECT_EQ(serve_pmi("cmd=get key=PMI_process_mapping", 6, 3, host, /*skipped=*/2),
            "cmd=get_result rc=0 value=(vector,(0,1,1),(1,1,3),(2,1,2))\n");
}

TEST(Pmi, LeavesBarriersAndAbortsToTheHost) {
  RecordingHost host;
  EXPECT_EQ(serve_pmi("cmd=barrier_in", 2, 1, host), "");
  EXPECT_EQ(serve_pmi("cmd=abort exitcode=7", 2, 1, host), "");
  EXPECT_EQ(host.barriers, 1);
  EXPECT_EQ(host.exit_code, 7);
  EXPECT_THROW(serve_pmi("mcmd=spawn", 2, 1, host), Error);
}

}  // namespace
}  // namespace rankrun::worker::supervisor
