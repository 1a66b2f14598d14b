#include "target/ec2/plan/families.hpp"
#include "support.hpp"
#include "target/ec2/plan/alternatives.hpp"
#include "target/ec2/plan/needs.hpp"

namespace rrun::ec2 {
namespace {

TEST(Families, EveryRowIsReachableAndItsCureWorks) {
  Job cured{.image = "mine"};
  cured.cloud.set("ami", "ami-0123");
  for (const AwkwardFamily& family : awkward_families()) {
    const std::string type = std::string(family.name) + ".xlarge";
    EXPECT_TRUE(obstacle_to(type, {}).why.ends_with(family.why)) << type;
    EXPECT_EQ(obstacle_to(type, cured).why, "") << type;
  }
  EXPECT_EQ(obstacle_to("g6.xlarge", {}).why, "");
}

TEST(Families, ATypeThatMayWorkIsOnlyWarnedOf) {
  InstancePlan plan;
  plan.type = "g5g.xlarge";
  EXPECT_TRUE(contains(join(warnings_for({.on = plan.type}, plan), ""), "The devices of g5g.xlarge may not work"));
  EXPECT_FALSE(obstacle_to(plan.type, {}).is_certain);
}

TEST(Families, Trainium3IsNeuron) { EXPECT_EQ(maker_named("Annapurna").vendor, "neuron"); }

}  // namespace
}  // namespace rrun::ec2
