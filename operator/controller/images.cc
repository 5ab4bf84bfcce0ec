#include "operator/controller/images.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "common/base/error.h"

namespace rankrun::controller {
namespace {

constexpr std::string_view kPlaceholder = "{variant}";

std::string variant_of(const RuntimeInfo& runtime, DeviceKind device) {
  const std::string variant =
      runtime.is_interpreted ? fmt::format("worker-{}", runtime.name) : "worker";
  return device == DeviceKind::Cuda ? variant + "-cuda" : variant;
}

std::vector<std::string> all_variants() {
  std::vector<std::string> variants;
  for (const RuntimeInfo& runtime : kRuntimes) {
    for (const DeviceKind device : {DeviceKind::Cpu, DeviceKind::Cuda}) {
      variants.push_back(variant_of(runtime, device));
    }
  }
  return variants;
}

std::string image_of(const Images& images, const std::string& variant) {
  if (images.by_variant.contains(variant)) return images.by_variant.at(variant);
  std::string image = images.pattern;
  for (size_t at = 0; (at = image.find(kPlaceholder)) != std::string::npos;) {
    image.replace(at, kPlaceholder.size(), variant);
  }
  return image;
}

}  // namespace

std::string Images::for_job(const Spec& spec) const {
  const RuntimeInfo& runtime = spec.command.empty()
                                   ? runtime_named(spec.runtime)
                                   : *std::ranges::find_if(kRuntimes, &RuntimeInfo::is_source);
  return image_of(*this, variant_of(runtime, spec.device));
}

std::string Images::plain(DeviceKind device) const {
  return image_of(*this, variant_of(kRuntimes.front(), device));
}

Images parse_images(const std::string& pattern, const std::vector<std::string>& exceptions) {
  Images images{.pattern = pattern};
  for (const std::string& exception : exceptions) {
    const std::string variant = exception.substr(0, exception.find('='));
    if (!std::ranges::contains(all_variants(), variant) || exception.size() <= variant.size() + 1) {
      throw Error(Reason::InvalidSpec,
                  "--variant-image must be VARIANT=IMAGE, not '{}'; the variants are {}", exception,
                  fmt::join(all_variants(), ", "));
    }
    images.by_variant[variant] = exception.substr(variant.size() + 1);
  }
  return images;
}

}  // namespace rankrun::controller
