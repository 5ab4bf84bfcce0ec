#include "operator/kube/cache.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace rankrun::kube {
namespace {

using testing::ElementsAre;

Json object(const std::string& name, int version) {
  return {{"metadata",
           {{"namespace", "ns"}, {"name", name}, {"resourceVersion", std::to_string(version)}}}};
}

class CacheTest : public testing::Test {
 protected:
  void list(std::initializer_list<Json> objects, uint64_t version) {
    cache_.begin_list();
    for (const Json& each : objects) cache_.put(each);
    cache_.end_list(version);
  }

  // 0 if the object is absent.
  uint64_t version(const std::string& name) const {
    const auto record = cache_.find(key_of("ns", name));
    return record ? *record : 0;
  }

  Cache<uint64_t> cache_{[](const Json& each, const uint64_t*) {
    if (key_of(each) == "ns/bad") throw Error(Reason::SystemError, "unreadable");
    return version_of(each);
  }};
};

TEST_F(CacheTest, ALateWatchDoesNotUndoOurWrite) {
  list({object("a", 8)}, 8);
  cache_.observe(object("a", 10));
  cache_.put(object("a", 9));
  EXPECT_EQ(version("a"), 10);
}

TEST_F(CacheTest, ALateAnswerDoesNotReviveADeletedObject) {
  cache_.put(object("a", 5));
  cache_.erase(object("a", 6));
  EXPECT_EQ(*cache_.observe(object("a", 5)), 5);
  EXPECT_EQ(version("a"), 0);
}

TEST_F(CacheTest, ALateDeletionSparesTheNextObjectOfThatName) {
  cache_.put(object("a", 5));
  cache_.observe(object("a", 7));
  cache_.erase(object("a", 6));
  EXPECT_EQ(version("a"), 7);
}

TEST_F(CacheTest, AListErasesWhatVanishedAndKeepsWhatIsNewer) {
  EXPECT_FALSE(cache_.synced());
  list({object("kept", 1), object("gone", 2)}, 2);
  EXPECT_TRUE(cache_.synced());
  cache_.observe(object("new", 9));
  std::vector<uint64_t> erased;
  cache_.listen([&](const auto& record, bool is_erased) {
    if (is_erased) erased.push_back(*record);
  });
  list({object("kept", 1)}, 8);
  EXPECT_THAT(erased, ElementsAre(2));
  EXPECT_EQ(version("kept"), 1);
  EXPECT_EQ(version("gone"), 0);
  EXPECT_EQ(version("new"), 9);
}

TEST_F(CacheTest, AnUnreadableObjectDoesNotHideTheOthers) {
  list({object("a", 1), object("bad", 2), object("bb", 3), object("c", 4)}, 4);
  EXPECT_THAT(cache_.with_prefix("ns/b"), ElementsAre(testing::Pointee(3)));
}

}  // namespace
}  // namespace rankrun::kube
