#include "worker/rank/sweeper.h"

#include <map>

namespace rankrun {

storage::Writer swept_writer(const Job& job, int attempt, SupervisorLink& link) {
  return {job.uid, attempt,
          [&link](const storage::Uri& uri, const std::optional<std::string>& handle) {
            Message staging{Kind::Staging, {uri.text()}};
            if (handle) staging.fields.push_back(*handle);
            link.send(staging);
          }};
}

void run_sweeper(const Job& job, int attempt, SupervisorLink& link) {
  std::map<std::string, Message> latest;
  for (Message staging = link.receive(); staging.kind == Kind::Staging; staging = link.receive()) {
    latest[staging.field(0)] = staging;
  }
  for (const auto& [text, staging] : latest) {
    try {
      const storage::Uri uri(text, "/");
      if (staging.fields.size() == 1) {  // Its writer was killed before it could tell the handle.
        storage::discard_earlier(uri, {job.uid, attempt + 1});
      } else if (!staging.field(1).empty()) {
        storage::discard(uri, staging.field(1));
      }
    } catch (const Error& error) {
      fmt::print(stderr, "rankrun: staging is left behind: {}\n", error.what());
    }
  }
}

}  // namespace rankrun
