#include "metrics/event_files.hpp"

#include <fmt/format.h>

#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "base/units.hpp"
#include "metrics/formats.hpp"

// The numbers are those of TensorFlow's event.proto, summary.proto and tensor.proto.
namespace rrun {
namespace {

using protozero::pbf_reader;
using protozero::tag_and_type;
using enum protozero::pbf_wire_type;

// Little-endian, as all machines that rrun runs on.
template <class Number>
Number number_at(const char* bytes) {
  Number number{};
  std::memcpy(&number, bytes, sizeof number);
  return number;
}

// So that 0.9 does not show as 0.899999976.
double as_written(float number) { return parse_number(fmt::format("{}", number)).value_or(number); }

std::optional<double> scalar_in_tensor(pbf_reader tensor) {
  constexpr int kFloat = 1;
  constexpr int kDouble = 2;
  int type = 0;
  protozero::data_view content;
  while (tensor.next()) {
    switch (tensor.tag_and_type()) {
      case tag_and_type(1, varint): type = tensor.get_enum(); break;
      case tag_and_type(4, length_delimited):
      case tag_and_type(5, length_delimited):
      case tag_and_type(6, length_delimited): content = tensor.get_view(); break;
      default: tensor.skip();
    }
  }
  if (type == kFloat && content.size() == sizeof(float)) return as_written(number_at<float>(content.data()));
  if (type == kDouble && content.size() == sizeof(double)) return number_at<double>(content.data());
  return std::nullopt;
}

void read_value(pbf_reader value, double step, MetricSource& into) {
  protozero::data_view tag;
  std::optional<double> number;
  while (value.next()) {
    switch (value.tag_and_type()) {
      case tag_and_type(1, length_delimited): tag = value.get_view(); break;
      case tag_and_type(2, fixed32): number = as_written(value.get_float()); break;
      case tag_and_type(8, length_delimited): number = scalar_in_tensor(value.get_message()); break;
      default: value.skip();
    }
  }
  if (number) into.add({tag.data(), tag.size()}, "step", {step, *number});
}

void read_event(std::string_view bytes, MetricSource& into) try {
  double step = 0;
  pbf_reader summary;
  for (pbf_reader event(bytes.data(), bytes.size()); event.next();) {
    switch (event.tag_and_type()) {
      case tag_and_type(2, varint): step = static_cast<double>(event.get_int64()); break;
      case tag_and_type(5, length_delimited): summary = event.get_message(); break;
      default: event.skip();
    }
  }
  while (summary.next(1, length_delimited)) read_value(summary.get_message(), step, into);
} catch (const protozero::exception&) {
  // The next one may be sound.
}

}  // namespace

// A record is its length and a checksum, and then the event and a checksum.
std::uint64_t read_events(std::string_view bytes, std::uint64_t left, MetricSource& into) {
  constexpr std::uint64_t kBefore = 12;
  constexpr std::uint64_t kAfter = 4;
  std::uint64_t taken = 0;
  while (taken + kBefore <= bytes.size()) {
    const auto length = number_at<std::uint64_t>(bytes.data() + taken);
    const std::uint64_t end = taken + kBefore + std::min(length, left) + kAfter;
    if (end > left || (length <= kLargestRecord && end > bytes.size())) break;
    if (length <= kLargestRecord) read_event(bytes.substr(taken + kBefore, length), into);
    taken = end;
  }
  return taken;
}

}  // namespace rrun
