#include <gmock/gmock.h>

#include "common/base/crypto.h"
#include "data/storage/client/client.h"
#include "data/storage/copy.h"

namespace rankrun::storage {
namespace {

class ClientStoreTest : public testing::Test {
 protected:
  ClientStoreTest() { std::filesystem::create_directory(folder_); }
  ~ClientStoreTest() override { std::filesystem::remove_all(folder_); }

  static Uri served(const std::string& path) { return {"client://digest/" + path, "/"}; }

  static std::unique_ptr<Staged> staged(const std::string& path, std::string_view text) {
    const std::array pieces{std::as_bytes(std::span(text))};
    return stage(served(path), pieces, {"job"});
  }

  const std::filesystem::path folder_ = testing::TempDir() + "rankrun-" + random_hex(8);
  ClientStore store_{folder_};
};

TEST_F(ClientStoreTest, StagingIsHiddenUntilItIsPublished) {
  const std::string text = random_hex(kMostClientBytes) + "end";
  const auto file = staged("a/b", text);
  EXPECT_TRUE(markers_in(served("")).empty());
  file->publish();
  EXPECT_EQ(read_whole(served("a/b")), text);
  EXPECT_FALSE(create(served("a/b"), {}));
}

TEST_F(ClientStoreTest, ALaterAttemptKeepsAnEarlierOneFromPublishing) {
  const auto earlier = staged("a", "old");
  const auto later = staged("a", "new");
  discard_earlier(served("a"), {"job", 2}, later->handle());
  later->publish();
  EXPECT_THROW(earlier->publish(), Error);
  EXPECT_EQ(read_whole(served("a")), "new");
}

TEST_F(ClientStoreTest, NoPathOrHandleLeadsOutOfItsFolder) {
  staged("a", "text")->publish();
  const std::string inside = (folder_ / "files/a").string();
  for (const std::string& path : {std::string("../files/a"), inside}) {
    EXPECT_THAT([&] { read_whole(served(path)); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("outside of the job's files")));
  }
  const std::array bytes{std::byte{'x'}};
  EXPECT_THROW(write_part(served("a"), "files/a", 0, 0, bytes), Error);
  discard(served("a"), "files/a");
  EXPECT_EQ(read_whole(served("a")), "text");
}

}  // namespace
}  // namespace rankrun::storage
