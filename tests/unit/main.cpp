#include <gtest/gtest.h>

#include "target/built_in/built_in.hpp"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  rrun::use_backends(rrun::built_in_backends());
  return RUN_ALL_TESTS();
}
