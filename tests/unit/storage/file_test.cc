#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>

#include <gmock/gmock.h>

#include "common/base/crypto.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "data/storage/storage.h"

namespace rankrun::storage {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

auto fails(Reason reason, const std::string& cause) {
  return testing::Throws<Error>(testing::AllOf(testing::Property(&Error::reason, reason),
                                               testing::Property(&Error::what, HasSubstr(cause))));
}

class Files : public testing::Test {
 protected:
  Files() { fs::create_directory(folder_); }
  ~Files() override { fs::remove_all(folder_); }

  Uri uri(std::string_view name) const { return {name, folder_.string()}; }
  void write(std::string_view name, std::string_view text) {
    std::ofstream(folder_ / name) << text;
  }
  std::string read(std::string_view name) const { return read_file(folder_ / name, 1000); }

  std::unique_ptr<Staged> staged(std::string_view name, std::string_view text,
                                 const Writer& writer = {"job", 1}) {
    const auto bytes = std::as_bytes(std::span(text));
    const std::span<const std::byte> pieces[] = {bytes.first(1), {}, bytes.subspan(1)};
    return stage(uri(name), pieces, writer);
  }

  std::set<std::string> names() const {
    std::set<std::string> found;
    for (const auto& entry : fs::directory_iterator(folder_)) found.insert(entry.path().filename());
    return found;
  }

  fs::path folder_ = fs::temp_directory_path() / ("rankrun-test-" + random_hex(8));
};

TEST(Uri, FindsTheLocalPath) {
  const std::pair<const char*, const char*> cases[] = {
      {"x.npy", "/base/x.npy"},
      {"./in/../x.npy", "/base/in/../x.npy"},
      {"/data/50%20?#.npy", "/data/50%20?#.npy"},
      {"in/a://b", "/base/in/a://b"},
      {"a_b://c", "/base/a_b://c"},
      {".././/../data/..x", "/data/..x"},
      {"file:///data/a%20%C3%A9%2", "/data/a é%2"},
      {"FILE://localhost/100%/%00%41", "/100%/%00A"},
  };
  for (const auto& [text, path] : cases) EXPECT_EQ(Uri(text, "/base").local_path(), path);
  const Uri remote("https://user:secret@host/x.npy?signature", "/base");
  EXPECT_EQ(remote.local_path(), std::nullopt);
  EXPECT_EQ(remote.redacted(), "https://host/x.npy");
}

TEST_F(Files, StagingIsHiddenUntilPublished) {
  write("out", "old");
  const auto staging = staged("out", "new");
  EXPECT_THAT(names(), ElementsAre(testing::StartsWith("."), "out"));
  EXPECT_EQ(read("out"), "old");
  staging->publish();
  EXPECT_THAT(names(), ElementsAre("out"));
  EXPECT_EQ(read("out"), "new");
}

TEST_F(Files, DiscardedStagingLeavesNothingAndCannotBePublished) {
  staged("dropped", "text");
  const auto staging = staged("out", "text");
  discard(uri("out"), staging->handle());
  discard(uri("out"), staging->handle());
  EXPECT_THAT([&] { staging->publish(); }, fails(Reason::StorageError, "has been discarded"));
  EXPECT_THAT(names(), IsEmpty());
}

TEST_F(Files, TheWriterHearsOfStagingBeforeItExists) {
  std::vector<std::pair<std::optional<std::string>, size_t>> heard;
  const Writer writer{"job", 1, [&](const Uri&, const std::optional<std::string>& handle) {
                        heard.emplace_back(handle, names().size());
                      }};
  const auto staging = staged("out", "text", writer);
  EXPECT_THROW(staged("out", "text", writer), Error);
  EXPECT_THAT(heard, ElementsAre(Pair(std::nullopt, 0), Pair(staging->handle(), 1),
                                 Pair(std::nullopt, 1), Pair("", 1)));
}

TEST_F(Files, DiscardTakesOnlyStaging) {
  write("out", "old");
  EXPECT_THAT([&] { discard(uri("out"), folder_ / "out"); },
              fails(Reason::StorageError, "not a staging file"));
  EXPECT_EQ(read("out"), "old");
}

TEST_F(Files, ANewAttemptDiscardsOnlyItsOwnJobsEarlierStaging) {
  const auto earlier = staged("out", "earlier", {"job", 1});
  const std::unique_ptr<Staged> kept[] = {
      staged("out", "same", {"job", 3}), staged("out", "later", {"job", 4}),
      staged("out", "stranger", {"other", 1}), staged("out2", "neighbour", {"job", 1})};
  discard_earlier(uri("out"), {"job", 3});
  EXPECT_THROW(earlier->publish(), Error);
  for (const auto& staging : kept) EXPECT_NO_THROW(staging->publish());
}

TEST_F(Files, RemovingSparesAReplacement) {
  EXPECT_EQ(version_of(uri("out")), std::nullopt);
  staged("out", "old")->publish();
  const std::string version = version_of(uri("out")).value();
  staged("out", "new")->publish();
  remove(uri("out"), version);
  EXPECT_EQ(read("out"), "new");
}

TEST_F(Files, MakesFoldersAndTakesTheLongestName) {
  const std::string name = "a/b/" + std::string(NAME_MAX, 'x');
  staged(name, "text")->publish();
  EXPECT_EQ(read(name), "text");
  EXPECT_THAT([&] { staged(name + "x", "text"); }, fails(Reason::StorageError, "too long"));
}

TEST_F(Files, WritesAndRemovesThroughSymbolicLinks) {
  fs::create_symlink("second", folder_ / "first");
  fs::create_symlink("store/real", folder_ / "second");
  auto staging = staged("first", "text");
  EXPECT_THAT([&] { staged("store/real", "text"); }, fails(Reason::StorageError, "the same file"));
  staging->publish();
  EXPECT_EQ(read("store/real"), "text");
  const std::string version = version_of(uri("first")).value();
  remove(uri("first"), version);
  remove(uri("first"), version);
  EXPECT_FALSE(fs::exists(folder_ / "store/real"));
  EXPECT_TRUE(fs::is_symlink(folder_ / "first"));

  fs::create_symlink("loop", folder_ / "loop");
  EXPECT_THAT([&] { staged("loop", "text"); }, fails(Reason::StorageError, "symbolic links"));
}

TEST_F(Files, NewFilesFollowTheUmaskAndReplacedOnesKeepTheirPermissions) {
  write("old", "text");
  fs::permissions(folder_ / "old", fs::perms{0604});
  const mode_t mask = ::umask(027);
  staged("new", "text")->publish();
  staged("old", "text")->publish();
  ::umask(mask);
  EXPECT_EQ(fs::status(folder_ / "new").permissions(), fs::perms{0640});
  EXPECT_EQ(fs::status(folder_ / "old").permissions(), fs::perms{0604});
}

TEST_F(Files, OnlyRegularFilesAreReadOrReplaced) {
  fs::create_directory(folder_ / "folder");
  ASSERT_EQ(::mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  for (const std::string name : {"folder", "pipe"}) {
    EXPECT_THAT([&] { open(uri(name)); }, fails(Reason::BadInput, name + ": it is a"));
    EXPECT_THAT([&] { staged(name, "text"); }, fails(Reason::StorageError, name + ": it is a"));
    EXPECT_THAT([&] { version_of(uri(name)); }, fails(Reason::StorageError, name + ": it is a"));
  }
  EXPECT_THAT([&] { open(uri("absent")); }, fails(Reason::BadInput, "absent: No such file"));
  EXPECT_THAT(names(), ElementsAre("folder", "pipe"));
}

// A limit on file size fails a write part of the way, as a full disk does, and needs no root.
TEST_F(Files, AFailedWriteKeepsTheOldFileAndLeavesNoStaging) {
  write("out", "old");
  rlimit before{};
  ASSERT_EQ(::getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small{.rlim_cur = 1 << 20, .rlim_max = before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THAT([&] { staged("out", std::string(2 << 20, 'x')); },
              fails(Reason::StorageError, "out: File too large"));
  ::setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(names(), ElementsAre("out"));
  EXPECT_EQ(read("out"), "old");
}

TEST_F(Files, ASourceIsOneVersion) {
  write("in", "first");
  const auto source = open(uri("in"));
  std::string text(3, '\0');
  const auto into = std::as_writable_bytes(std::span(text));
  staged("in", "second")->publish();
  source->read(2, into);
  EXPECT_EQ(text, "rst");
  EXPECT_THAT([&] { source->read(3, into); }, fails(Reason::StorageError, "it has 5 bytes"));

  const auto overwritten = open(uri("in"));
  write("in", "the third");
  EXPECT_THAT([&] { overwritten->read(0, into); }, fails(Reason::StorageError, "changed"));
}

}  // namespace
}  // namespace rankrun::storage
