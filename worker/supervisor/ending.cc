#include "worker/supervisor/ending.h"

#include <nlohmann/json.hpp>

#include <thread>

#include "common/api/uris.h"
#include "common/base/plugin.h"
#include "common/base/text.h"
#include "worker/output/report.h"
#include "worker/supervisor/zygote_process.h"

namespace rankrun::worker::supervisor {

std::string last_words(const std::optional<Failure>& failure, const std::vector<RankView>& ranks) {
  // A pod's containers share 12 KiB evenly, and a message that is cut short is no JSON.
  constexpr size_t kRoom = 2048;
  Json words = failure ? Json(*failure) : Json::object();
  words.erase("stacks");
  size_t size = words.dump().size() + std::string_view(R"(,"ranks":[])").size();
  for (const RankView& rank : ranks) {
    size += Json(rank).dump().size() + 1;
    if (size > kRoom) break;
    words["ranks"].push_back(rank);
  }
  return words.dump();
}

void record_failure(const Setup& setup, const Failure& failure, const LastLines& lines) try {
  using namespace std::chrono_literals;
  const std::optional<std::string> uri = failure_record_uri(setup.job);
  // An invalid job may have that very place as an input.
  if (!uri || failure.reason == Reason::InvalidSpec || failure.reason == Reason::Interrupted)
    return;

  const Fd text = memory_file(output::make_failure_record(setup.job, failure, lines));
  Process writer({.arguments = {rankrun_program(), "put", "--", "/proc/self/fd/3", *uri},
                  .environment = rank_environment(setup),
                  .descriptors = {text.get()},
                  .has_own_group = true});
  // The storage may be the cause.
  for (const auto deadline = std::chrono::steady_clock::now() + 5s; !writer.poll();) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error(Reason::StorageError, "{} does not answer", redact_uri(*uri));
    }
    std::this_thread::sleep_for(2ms);
  }
} catch (const Error& error) {
  say("the failure is not recorded: {}", error.what());
}

}  // namespace rankrun::worker::supervisor
