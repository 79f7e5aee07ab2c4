#include "image/recipe.h"

#include "base/io/file.h"
#include "base/text/toml_table.h"
#include "support/testing.h"

namespace unclone::image {
namespace {

TEST(Recipe, EveryKeyIsRead) {
  const WorkFolder folder = test_folder();
  must(write_file(folder / "app.py", ""));
  const Recipe recipe = must(parse_recipe(R"(name = "api"
from = "base"
cpus = 2
memory = "1GiB"
disk = "2GiB"
env = { MODE = "fast" }
packages = ["python3-flask"]
copy = { "app.py" = "/srv/" }
run = ["python3 -m compileall /srv"]
ready = "curl -sf localhost:8000"
ready_timeout = "5s"
uncovered = "Refuse"
bakes = 3
rotate_after = "1h"
rotate_after_clones = 500
bake_per_tenant = true
[[start]]
command = "python3 /srv/app.py"
user = "user"
on_clone = "restart")",
                                          folder / "api.toml"));
  EXPECT_EQ(recipe.size, (vmm::Size{2, kGiB}));
  EXPECT_EQ(recipe.disk, 2 * kGiB);
  EXPECT_EQ(recipe.environment.at(0), "MODE=fast");
  EXPECT_EQ(recipe.packages.at(0), "python3-flask");
  EXPECT_EQ(recipe.copies.at(0).from, folder / "app.py");
  EXPECT_EQ(recipe.copies.at(0).to, "/srv/app.py");
  EXPECT_EQ(recipe.steps.at(0).command, "python3 -m compileall /srv");
  EXPECT_EQ(recipe.ready_timeout_ms, 5000);
  EXPECT_EQ(recipe.starts.at(0).user, "user");
  EXPECT_TRUE(recipe.starts.at(0).restart && recipe.refuse_uncovered && recipe.layouts.per_tenant);
  EXPECT_EQ(recipe.layouts.bakes, 3);
  EXPECT_EQ(recipe.layouts.rotate_after_ms, 3'600'000);
  EXPECT_EQ(recipe.layouts.rotate_after_clones, 500);
}

Recipe recipe_of(const std::string& lines) {
  return must(parse_recipe("name = 'a'\n" + lines, "/srv/t.toml"));
}

TEST(Recipe, ACommandIsAScriptOrAList) {
  using Words = std::vector<std::string>;
  const Recipe recipe = recipe_of(R"(ready = ["/check", "a b"]
init = ["/sbin/init", "--unit=x"]
run = ["make", { command = ["/tool", ""], user = "app", secrets = "token" }, ["/a", "b"]]
start = { command = ["/serve"] })");
  EXPECT_EQ(recipe.ready_arguments, (Words{"/check", "a b"}));
  EXPECT_EQ(recipe.init, (Words{"/sbin/init", "--unit=x"}));
  EXPECT_EQ(recipe.steps.at(0).arguments, Words());
  EXPECT_EQ(recipe.steps.at(1).arguments, (Words{"/tool", ""}));
  EXPECT_EQ(recipe.steps.at(1).user, "app");
  EXPECT_EQ(recipe.steps.at(1).secrets, Words{"token"});
  EXPECT_EQ(recipe.steps.at(2).arguments, (Words{"/a", "b"}));
  EXPECT_EQ(recipe.starts.at(0).arguments, Words{"/serve"});
  EXPECT_TRUE(recipe_of("init = false").without_init);
  EXPECT_EQ(recipe_of("from = 'oci:image:v1'").from, "oci:/srv/image:v1");
}

TEST(Recipe, AnAllowListClosesTheRest) {
  EXPECT_EQ(recipe_of("[network]").egress, std::nullopt);
  EXPECT_EQ(recipe_of("network.egress = 'open'").egress, net::Egress());
  EXPECT_EQ(recipe_of("network.allow = []").egress, net::Egress::off());
  EXPECT_EQ(recipe_of("network.allow = 'a.example'").egress, (net::Egress{false, {"a.example"}}));
  EXPECT_EQ(recipe_of("network.deny = 'a.example'").egress, (net::Egress{true, {}, {"a.example"}}));
  const RecipeRights strict{.check_egress = [](const net::Egress& egress) -> Result<void> {
    if (egress.allow.empty()) return {};
    return fail(Fault::invalid, "not here");
  }};
  EXPECT_EQ(complaint(parse_recipe("name = 'a'\n[network]\ndeny = 'a.example'\nallow = 'b.example'",
                                   "t.toml", strict)),
            "t.toml:4: allow: not here");
}

TEST(Recipe, IsReadAsWindowsSavesIt) {
  const WorkFolder folder = test_folder();
  const std::string text = "Name = 'api'\r\nRUN = '''a\r\nb'''\r\n";
  std::string utf16 = "\xff\xfe";
  for (const char letter : text) utf16 += {letter, '\0'};
  for (const std::string& saved : {text, "\xef\xbb\xbf" + text, utf16}) {
    must(write_file(folder / "api.toml", saved));
    EXPECT_EQ(must(parse_recipe(must(read_toml_file(folder / "api.toml")), "api.toml"))
                  .steps.at(0)
                  .command,
              "a\nb");
  }
}

TEST(Recipe, AMistakeNamesItsLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"memroy = '1GiB'", "t.toml:2: unknown key 'memroy'; did you mean 'memory'?"},
      {"memory = 512", "t.toml:2: memory: '512' is not a size"},
      {"memory = '1MiB'", "t.toml:2: memory: a guest's memory is"},
      {"cpus = 0", "t.toml:2: cpus: give a whole number from 1 to 64"},
      {"packages = [\n'--purge']", "t.toml:3: packages: '--purge' is not the name of"},
      {"copy = { nothing = '/x' }", "t.toml:2: copy: there is no file"},
      {"from = 'podman://alpine'", "t.toml:2: from: an image is docker://"},
      {"[[run]]\ncommand = 'x'\nsecret = 'a'", ":4: unknown key 'secret'; did you mean 'secrets'?"},
      {"[[run]]\ncommand = 'x'\nsecrets = 'A=b'", "t.toml:4: secrets: give the secrets' names"},
      {"[[run]]\ncommand = []", "t.toml:3: command must be"},
      {"ready = ['', 'x']", "t.toml:2: ready: the command is empty"},
      {"directory = 'srv'", "t.toml:2: directory: 'srv' must start with '/'"},
      {"init = true", "t.toml:2: init: give a path"},
      {"network = 'off'", "t.toml:2: network: write egress ="},
      {"[network]\nalow = []", "t.toml:3: unknown key 'alow'; did you mean 'allow'?"},
      {"[network]\ndeny = ['a.example',\n'10.0.0.0/99']", "t.toml:4: deny: "},
      {"\n[[start]]\nuser = 'x'", "t.toml:3: 'command' is missing"},
      {"[[start]]\ncommand = 'x'\non_clone = 'maybe'", "t.toml:4: on_clone"},
      {"uncovered = 'no'", "t.toml:2: uncovered: 'no' is none of warn, refuse"},
      {"bakes = 17", "t.toml:2: bakes: give a whole number from 1 to 16"},
      {"rotate_after = '1s'", "t.toml:2: rotate_after: a bake must last at least 10s"},
      {"NAME = 'b'", "name is given twice"},
      {"run = [", "t.toml:2: "},
      {"a" + std::string(2000, '.'), "t.toml:2: a line may hold at most"},
  };
  for (const auto& [line, expected] : mistakes) {
    EXPECT_THAT(complaint(parse_recipe("name = 'a'\n" + line, "t.toml")), HasSubstr(expected));
  }
}

TEST(Recipe, ANameCannotBeAPathOrBase) {
  for (const std::string name : {"../x", "", "-a", "a b", "base", "sn_1"}) {
    EXPECT_THAT(complaint(parse_recipe("name = '" + name + "'", "t.toml")),
                HasSubstr(":1: name: "));
  }
}

TEST(Recipe, ATenantsBakesShareOneLimitOfTime) {
  const RecipeRights tenant{.registries = std::vector<std::string>()};
  const std::string text = "name = 'a'\nready_timeout = '10m'\nbakes = ";
  EXPECT_TRUE(parse_recipe(text + "3", "t.toml", tenant));
  EXPECT_TRUE(parse_recipe(text + "4", "t.toml"));
  EXPECT_THAT(complaint(parse_recipe(text + "4", "t.toml", tenant)),
              HasSubstr("t.toml:3: bakes: a tenant's bakes times ready_timeout"));
}

}  // namespace
}  // namespace unclone::image
