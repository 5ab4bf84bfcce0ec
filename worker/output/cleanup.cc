#include <algorithm>
#include <ranges>

#include "common/base/text.h"
#include "worker/output/claim.h"
#include "worker/output/helpers.h"
#include "worker/protocol/link.h"

namespace rankrun::worker::output {

void run_cleanup(const std::string& job_uid, int attempt, Fd link) {
  Link<Proceed, ToCleanup> supervisor(std::move(link));
  const ToCleanup order = supervisor.receive();
  std::map<std::string, Staging> latest;
  for (const Staging& staging : std::get<0>(order)) latest[staging.uri] = staging;
  // Until the claim goes, no other job's uploads can be hit.
  auto all = latest | std::views::values | std::ranges::to<std::vector>();
  std::ranges::partition(all, [](const Staging& staging) { return !staging.fate; });
  for (const auto& [text, handle, fate] : all) {
    try {
      const storage::Uri uri(text, "/");
      if (fate) {
        settle_claim(text, *fate);
      } else if (!handle) {  // Its writer was killed before telling it.
        storage::discard_earlier(uri, {job_uid, attempt + 1});
      } else if (!handle->empty()) {
        storage::discard(uri, *handle);
      }
    } catch (const Error& error) {
      say("staging is left behind: {}", error.what());
    }
  }
}

}  // namespace rankrun::worker::output
