#pragma once

#include <limits>
#include <nlohmann/adl_serializer.hpp>
#include <type_traits>

// The library would cast any real number, which is undefined for one that does not fit.
template <class T>
requires(std::is_integral_v<T> || std::is_enum_v<T>) struct nlohmann::adl_serializer<T> {
  template <class AnyJson>
  static void to_json(AnyJson& out, T value) {
    nlohmann::to_json(out, value);
  }

  template <class AnyJson>
  static void from_json(const AnyJson& in, T& value) {
    using Limits = std::numeric_limits<std::conditional_t<std::is_enum_v<T>, int, T>>;
    const double real = in.is_number_float() ? in.template get<double>() : 0;
    if (!(real >= static_cast<double>(Limits::min()) && real < static_cast<double>(Limits::max())))
      throw AnyJson::out_of_range::create(406, "a number does not fit", &in);
    nlohmann::from_json(in, value);
  }
};

// Only now, since it makes use of that itself.
#include <nlohmann/json.hpp>
