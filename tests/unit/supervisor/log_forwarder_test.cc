#include <gtest/gtest.h>
#include <sys/socket.h>

#include <algorithm>

#include "common/base/fd.h"
#include "common/net/socket.h"
#include "worker/supervisor/log_forwarder.h"

namespace rankrun::worker::supervisor {
namespace {

class LogForwarderTest : public testing::Test {
 protected:
  std::string forward(const std::string& output) {
    EXPECT_TRUE(write_all(pipe.second.get(), output));
    forwarder.flush();
    return log;
  }

  net::EventLoop loop;
  std::pair<Fd, Fd> pipe = net::socket_pair(SOCK_STREAM);
  std::string log;
  LogForwarder forwarder{loop, std::move(pipe.first), "rank 7",
                         [this](const std::string& line) { log += line; }};
};

TEST_F(LogForwarderTest, PrefixesEveryLineAndLosesNoEnding) {
  EXPECT_EQ(forward("one {}\n\nno newline"), "[rank 7] one {}\n[rank 7] \n[rank 7] no newline\n");
  EXPECT_EQ(forwarder.last_lines(), "one {}\n\nno newline");
}

TEST_F(LogForwarderTest, FoldsALongLineWithoutLosingAByte) {
  const std::string text = forward(std::string(10'000, 'x') + '\n');
  EXPECT_EQ(std::ranges::count(text, 'x'), 10'000);
  EXPECT_EQ(std::ranges::count(text, '\n'), 3);
}

TEST_F(LogForwarderTest, RemembersOnlyTheLastWholeLines) {
  std::string output;
  for (int i = 0; i < 1000; ++i) output += fmt::format("line {}\n", i);
  forward(output);
  const std::string last = forwarder.last_lines();
  EXPECT_LE(last.size(), 1024);
  EXPECT_TRUE(last.starts_with("line 8")) << last;
  EXPECT_TRUE(last.ends_with("line 998\nline 999")) << last;
}

}  // namespace
}  // namespace rankrun::worker::supervisor
