#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>
#include <ranges>

#include "common/base/text.h"
#include "data/sharding/tensor_file.h"
#include "data/tensor/comparison.h"
#include "worker/rank/stages.h"

namespace rankrun::worker::rank {
namespace {

using Finding = std::optional<std::string>;

std::string_view text_in(const Tensor& bytes) {
  return {reinterpret_cast<const char*>(bytes.data.get()), bytes.byte_count()};
}

Finding compare_tensors(const std::vector<Tensor>& found, const Fetched& call) {
  const std::vector<Tensor> expected =
      sharding::fetch_shard({call.expected_path, "/"}, call.opaque_dtype);
  if (found.size() != expected.size()) {
    return fmt::format("found {}, expected {}", counted(std::ssize(found), "result"),
                       expected.size());
  }
  for (size_t index = 0; index < found.size(); ++index) {
    if (const Finding finding = difference(found[index], expected[index], call.tolerance)) {
      return fmt::format("result {} {}", index, *finding);
    }
  }
  return std::nullopt;
}

Finding compare_keyed(sharding::TensorFile& found, const Fetched& call) {
  sharding::TensorFile expected({call.expected_path, "/"}, call.opaque_dtype);
  if (!std::ranges::all_of(found.keys(), std::bind_front(&sharding::TensorFile::has, &expected)) ||
      !std::ranges::all_of(expected.keys(), std::bind_front(&sharding::TensorFile::has, &found))) {
    return fmt::format("found the keys {}, expected {}", found.keys(), expected.keys());
  }
  for (const std::string& key : expected.keys()) {
    const auto read = [&](sharding::TensorFile& file) {
      const size_t index = file.find(key);
      return file.read(index, whole_box(file.layout(index).shape));
    };
    if (const Finding finding = difference(read(found), read(expected), call.tolerance)) {
      return fmt::format("tensor {:?} {}", key, *finding);
    }
  }
  return std::nullopt;
}

// A .jsonl file becomes a list. The result is discarded if the text is not JSON.
Json parse_values(std::string_view text, bool has_lines) {
  if (!has_lines) return Json::parse(text, nullptr, /*allow_exceptions=*/false);
  Json values = Json::array();
  for (const auto line : text | std::views::split('\n')) {
    if (std::string_view(line).find_first_not_of(" \t\r") == std::string_view::npos) continue;
    values.push_back(parse_values(std::string_view(line), false));
    if (values.back().is_discarded()) return values.back();
  }
  return values;
}

struct JsonComparison {
  Tolerance tolerance;
  std::string first;
  int64_t wrong = 0;
  int64_t count = 0;

  void compare(const Json* found, const Json* expected, const Json::json_pointer& path) {
    constexpr int kMostDepth = 200;
    const bool has_both = found != nullptr && expected != nullptr;
    if (has_both && found->is_structured() && found->type() == expected->type()) {
      if (std::ranges::count(path.to_string(), '/') > kMostDepth) {
        throw Error(Reason::BadInput, "it is nested more than {} levels deep", kMostDepth);
      }
      for (const auto& [key, value] : expected->items())
        compare(member(*found, key), &value, path / key);
      for (const auto& [key, value] : found->items()) {
        if (member(*expected, key) == nullptr) compare(&value, nullptr, path / key);
      }
      return;
    }
    ++count;
    const bool has_float = has_both && found->is_number() && expected->is_number() &&
                           (found->is_number_float() || expected->is_number_float() ||
                            tolerance.rtol + tolerance.atol > 0);
    if (has_float ? is_close(*found, *expected, tolerance) : has_both && *found == *expected)
      return;
    if (wrong++ > 0) return;
    first = fmt::format("at {:?}: found {}, expected {}", path.to_string(), shown(found),
                        shown(expected));
  }

  static const Json* member(const Json& json, const std::string& key) {
    if (json.is_object()) return json.contains(key) ? &json.at(key) : nullptr;
    return std::stoul(key) < json.size() ? &json.at(std::stoul(key)) : nullptr;
  }

  static std::string shown(const Json* value) {
    if (value == nullptr) return "nothing";
    return value->is_structured() ? fmt::format("an {}", value->type_name())
                                  : printable(value->dump(), 200);
  }
};

Finding compare_json(std::string_view found, std::string_view expected, bool has_lines,
                     Tolerance tolerance) {
  const Json right = parse_values(expected, has_lines);
  if (right.is_discarded()) throw Error(Reason::BadInput, "it is not JSON");
  const Json values = parse_values(found, has_lines);
  if (values.is_discarded()) return "the result is not JSON";
  JsonComparison comparison{tolerance};
  comparison.compare(&values, &right, Json::json_pointer());
  if (comparison.wrong == 0) return std::nullopt;
  return fmt::format("the result differs {}; {} of {} values differ", comparison.first,
                     comparison.wrong, comparison.count);
}

Finding compare_file(const Tensor& bytes, const Fetched& call) {
  const std::string ending =
      lower(std::filesystem::path(call.expected->uri.redacted()).extension().string());
  const Tensor expected = map_file(call.expected_path);
  if (ending == ".json" || ending == ".jsonl") {
    return compare_json(text_in(bytes), text_in(expected), ending == ".jsonl", call.tolerance);
  }
  if (ending != ".npy" && format_of(ending) == FileFormat::Npy) {
    if (bytes.shape != expected.shape)
      return fmt::format("found {} bytes, expected {}", bytes.shape[0], expected.shape[0]);
    return difference(bytes, expected, {}).transform([](const auto& text) {
      return "the file " + text;
    });
  }

  const std::string path = call.scratch + "/result" + ending;
  if (!(std::ofstream(path) << text_in(bytes) << std::flush)) {
    throw Error(Reason::StorageError, "cannot write {}: {}", path, errno_text());
  }
  std::vector<Tensor> tensors;
  std::optional<sharding::TensorFile> keyed;
  try {
    if (ending == ".npy") {
      tensors = sharding::fetch_shard({path, "/"}, call.opaque_dtype);
    } else {
      keyed.emplace(storage::Uri(path, "/"), call.opaque_dtype);
    }
  } catch (const Error& error) {
    return fmt::format("the result holds no tensors: {}", error.what());
  }
  return keyed ? compare_keyed(*keyed, call) : compare_tensors(tensors, call);
}

}  // namespace

std::optional<std::string> find_mismatch(const Fetched& call, const runtime::Results& results) try {
  const Finding finding = results.is_file ? compare_file(results.tensors.front(), call)
                                          : compare_tensors(results.tensors, call);
  return finding.transform([&](const std::string& text) {
    return fmt::format("{} (against {}, rtol {}, atol {})", text, call.expected->uri.redacted(),
                       call.tolerance.rtol, call.tolerance.atol);
  });
} catch (const Error& error) {
  throw error.within("spec.expect " + call.expected->uri.redacted());
}

}  // namespace rankrun::worker::rank
