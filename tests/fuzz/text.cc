// The small parsers. The first byte picks one.

#include <array>

#include "common/api/uri_syntax.h"
#include "common/api/uris.h"
#include "common/base/text.h"
#include "common/base/time.h"
#include "data/storage/ranges.h"
#include "tests/fuzz/fuzz.h"
#include "worker/supervisor/pmi.h"

namespace rankrun {
namespace {

struct QuietHost final : worker::supervisor::PmiHost {
  std::string store_name() const override { return "store"; }
  void put(const std::string& /*key*/, const std::string& /*value*/) override {}
  std::optional<std::string> get(const std::string& key) override { return key; }
  void enter_barrier() override {}
  void abort(int /*exit_code*/) override {}
};

using Text = std::string_view;

constexpr auto kParsers = std::to_array<void (*)(Text)>({
    [](Text text) { insist(printable(redact_text(text), 100).size() <= 100); },
    [](Text text) { check_uri(UriTemplate(text).expand("job", 3)); },
    [](Text text) { identity_of(text, "/base"); },
    [](Text text) { storage::Uri(text, "/base").redacted(); },
    [](Text text) { parse_time(text); },
    [](Text text) {
      const auto given = storage::parse_content_range(text);
      insist(!given || given->range.offset + given->range.size <= given->total);
    },
    [](Text text) {
      QuietHost host;
      serve_pmi(text, 4, 2, host);
    },
});

}  // namespace

void fuzz(std::string_view input) {
  if (!input.empty()) kParsers[static_cast<uint8_t>(input[0]) % kParsers.size()](input.substr(1));
}

}  // namespace rankrun
