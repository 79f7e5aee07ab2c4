#include <semaphore>
#include <thread>

#include "oci/flatten.h"
#include "oci/sample_test.h"

namespace unclone::oci::sample {
namespace {

std::string tagged(std::string_view tag) {
  return fmt::format(R"(,"annotations":{{"org.opencontainers.image.ref.name":"{}"}})", tag);
}

std::string built_for(std::string_view os, std::string_view architecture) {
  return fmt::format(R"(,"platform":{{"os":"{}","architecture":"{}"}})", os, architecture);
}

TEST(ImageReference, ItsTextParsesToTheSameFromAnyFolder) {
  for (const char* const text : {"oci:a/../b", "oci:b:1", "docker-archive:/x.tar:app:1",
                                 "oci:a\\:b\\c", "docker://debian"}) {
    const Reference first = must(Reference::parse(text, "/odd:folder"));
    const Reference second = must(Reference::parse(first.text(), "/other"));
    EXPECT_EQ(std::tie(first.transport, first.place, first.tag),
              std::tie(second.transport, second.place, second.tag));
  }
  const Reference saved = must(Reference::parse("docker-archive:x.tar:app:1", "/here"));
  EXPECT_EQ(saved.place, "/here/x.tar");
  EXPECT_EQ(saved.tag, "app:1");
}

TEST(ImageReference, NamesItsRegistry) {
  const std::map<std::string, std::string> hosts = {
      {"docker://debian:12", "docker.io"},
      {"docker://team/app", "docker.io"},
      {"docker://index.docker.io/team/app", "docker.io"},
      {"docker://localhost/app", "localhost"},
      {"docker://Example.com:5000/a/b:V1@sha256:" + std::string(64, 'a'), "example.com:5000"},
      {"oci:folder", ""}};
  for (const auto& [text, host] : hosts) {
    EXPECT_EQ(must(Reference::parse(text, "/")).registry_host(), host);
  }
  for (const char* const text :
       {"debian", "oci:", "docker://", "docker://App", "docker://a b", "docker://a.b/../c",
        "docker://a:", "docker://a@sha256:1", "docker://me:hunter2@example.com/app"}) {
    const Result<Reference> refused = Reference::parse(text, "/");
    EXPECT_FALSE(refused) << text;
    EXPECT_THAT(complaint(refused), testing::Not(HasSubstr("hunter2")));
  }
}

TEST(ImageSource, GivesTheConfigurationWithoutReadingLayers) {
  const Layout layout;
  const std::string config = configuration(
      {"no tar"}, R"({"Env":["A=1","odd"],"User":"app","WorkingDir":"/srv","Entrypoint":["sh"],)"
                  R"("Cmd":["-c","true"]})");
  layout.list({layout.put(layout.manifest(config, {layout.put("no tar")}))});
  const Configuration found = must(layout.open()).configuration();
  EXPECT_THAT(found.environment, testing::ElementsAre("A=1"));
  EXPECT_THAT(found.command, testing::ElementsAre("sh", "-c", "true"));
  EXPECT_EQ(found.user, "app");
  EXPECT_EQ(found.directory, "/srv");
}

TEST(ImageSource, AnImagesEntryMayHaveAnArtifactType) {
  const Layout layout;
  const auto typed = [](const std::string& type) { return R"(, "artifactType": ")" + type + '"'; };
  const std::string bill = layout.put("{}", typed("application/spdx+json"));
  layout.list({bill, layout.put(layout.manifest({pack({{"file"}})}),
                                typed("application/vnd.oci.image.config.v1+json"))});
  EXPECT_EQ(Written(must(layout.write("oci:image"))).listing(), (Listing{{"file", ""}}));
  layout.list({bill});
  EXPECT_FALSE(layout.open("oci:image"));
}

TEST(ImageSource, ChoosesByTagAndPlatform) {
  const Layout layout;
  const auto image = [&](const std::string& name) { return layout.manifest({pack({{name}})}); };
  const std::string arm = layout.put(image("arm"), built_for("linux", "arm64"));
  const std::string attestation = layout.put("{}", built_for("unknown", "unknown"));
  const std::string amd = layout.put(image("amd"), built_for("linux", "amd64"));
  layout.list({layout.put(Layout::index({arm, attestation, amd}), tagged("both")),
               layout.put(Layout::index({arm}), tagged("arm")),
               layout.put(image("one"), tagged("docker.io/library/app:1"))});
  EXPECT_EQ(Written(must(layout.write("oci:image:both"))).listing(), (Listing{{"amd", ""}}));
  EXPECT_EQ(Written(must(layout.write("oci:image:app:1"))).listing(), (Listing{{"one", ""}}));
  EXPECT_NE(must(layout.open("oci:image:1")).digest(),
            must(layout.open("oci:image:both")).digest());
  EXPECT_THAT(complaint(layout.open("oci:image:arm")), HasSubstr("only for 'linux/arm64'"));
  EXPECT_THAT(complaint(layout.open("oci:image:2")), HasSubstr("there are 'arm, both, docker.io"));
  EXPECT_THAT(complaint(layout.open()), HasSubstr("several images"));
}

TEST(ImageSource, ReadsWhatDockerSaves) {
  const Layout layout;
  const std::string a = pack({{"file", "a"}});
  const std::string b = pack({{"file", "b"}, {"other"}});
  const std::string saved =
      pack({{"1/layer.tar", a},
            {"2/layer.tar", compress(b, ARCHIVE_FILTER_GZIP)},
            soft("3/layer.tar", "../1/layer.tar"),
            {"c.json", configuration({a, b, a})},
            {"./manifest.json", R"([{"Config":"c.json","RepoTags":["app:latest"],)"
                                R"("Layers":["1/layer.tar","2/layer.tar","3/layer.tar"]}])"}});
  for (const std::string& file : {saved, compress(saved, ARCHIVE_FILTER_GZIP)}) {
    must(write_file(layout.work / "saved", file));
    EXPECT_EQ(Written(must(layout.write("docker-archive:saved:app"))).listing(),
              (Listing{{"file", "a"}, {"other", ""}}));
  }
}

TEST(ImageSource, ReadsATarOfALayout) {
  const Layout layout;
  must(layout.flatten({pack({{"file", "a"}})}));
  must(run_tool({.arguments = {"tar", "-C", "image", "-cf", "image.tar", "."},
                 .directory = layout.work.path()},
                1min));
  for (const char* const name : {"oci:image.tar", "docker-archive:image.tar"}) {
    EXPECT_EQ(Written(must(layout.write(name))).listing(), (Listing{{"file", "a"}}));
  }
}

TEST(ImageSource, ReadsNoFileOfTheHost) {
  const Layout layout;
  const std::string tar = pack({{"file"}});
  const Path outside = layout.work / "outside";
  must(layout.flatten({tar}));
  must(write_file(outside, tar));
  must(write_file(layout.work / "image/inside", tar));
  const auto link_blob_to = [&](const Path& target) {
    must(remove_tree(layout.path_of(tar)));
    std::filesystem::create_symlink(target, layout.path_of(tar));
    return complaint(layout.write());
  };
  EXPECT_EQ(link_blob_to("../../inside"), "(it succeeded)");
  EXPECT_THAT(link_blob_to("../../../outside"), HasSubstr("leads out of the image"));
  EXPECT_THAT(link_blob_to(outside), HasSubstr("leads out of the image"));
  ASSERT_EQ(::mkfifo((layout.work / "image/fifo").c_str(), 0600), 0);
  EXPECT_THAT(link_blob_to("../../fifo"), HasSubstr("not a plain file"));

  for (const std::string& name : {outside.string(), std::string("../outside"), std::string("l")}) {
    must(write_file(
        layout.work / "saved",
        pack({soft("l", outside),
              {"c", configuration({tar})},
              {"manifest.json", fmt::format(R"([{{"Config":"c","Layers":["{}"]}}])", name)}})));
    EXPECT_THAT(complaint(layout.write("docker-archive:saved")), HasSubstr("is missing"));
  }
}

TEST(ImageSource, EveryBlobIsCheckedAgainstItsDigest) {
  const Layout layout;
  const std::string tar = pack({{"file", "text"}});
  const std::string manifest = layout.manifest({tar});
  for (const std::string& blob : {manifest, configuration({tar}), tar}) {
    must(layout.flatten({tar}));
    must(write_file(layout.path_of(blob), blob.substr(0, blob.size() - 1) + " "));
    EXPECT_THAT(complaint(layout.write()), HasSubstr("does not match its digest"));
  }
  // Else it would be cached under another image's name.
  layout.list({layout.put(layout.manifest(configuration({tar}), {layout.put(pack({{"evil"}}))}))});
  EXPECT_THAT(complaint(layout.write()), HasSubstr("does not match its digest"));
}

TEST(ImageSource, BadManifestsAreRefused) {
  const Layout layout;
  const std::string one = configuration({"a"});
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"{", "is not JSON"},
      {R"({"schemaVersion":1})", "schema 2"},
      {std::string(40, '[') + std::string(40, ']'), "32 levels"},
      {std::string((4 * kMiB) + 1, ' '), "at most 4"},
      {R"({"config":{"digest":"sha256:../../../outside"}})", "is not a SHA-256 digest"},
      {layout.manifest(one, {}), "has 0 layers, and the configuration 1"},
      {layout.manifest(one, std::vector(257, layout.put("a"))), "more than 256 layers"},
      {layout.manifest(one, {layout.put("a", R"(,"urls":["x"])")}), "foreign layer"},
      {layout.manifest(one, {layout.put("a", R"(,"URLs":["x"])")}), "'URLs' could pass"},
      {layout.manifest(one, {layout.put("a", R"(,"url\u017f":["x"])")}), "could pass"},
      {layout.manifest(one, {layout.put("a", R"(,"urls":["x"],"urls":[])")}), "'urls' twice"},
      {R"({"layers":[],"Layers":[]})", "'Layers' could pass"},
      {R"({"layers":[{"urls":["x"]}],"l\u0061yers":[{}]})", "'layers' twice"},
      {R"({"manifests":[{"platform":{"OS":"linux"}}]})", "'OS' could pass"},
      {R"({"config":{"urls":["x"]}})", "configuration is kept somewhere else"},
      {layout.manifest(one, {layout.put("a", "", "text/plain")}), "'text/plain' are not supported"},
      {layout.manifest(configuration({}, "{}", "arm64"), {}), "is for 'linux/arm64'"},
      {layout.manifest(configuration({}, R"({"Env":["A=\u0000"]})"), {}), "Env must be text"},
  };
  for (const auto& [manifest, expected] : mistakes) {
    layout.list({layout.put(manifest)});
    EXPECT_THAT(complaint(layout.open()), HasSubstr(expected));
  }
}

TEST(ImageSource, AnnotationsAndUnknownFieldsMayHoldAnyKey) {
  const Layout layout;
  const std::string layer = layout.put(
      "a", R"(,"annotations":{"URLs":"x","\u00e9":"y"},"Extra":[{"layers":[{"Size":1}]}])");
  layout.list({layout.put(layout.manifest(configuration({"a"}), {layer}))});
  EXPECT_EQ(complaint(layout.open()), "(it succeeded)");
}

TEST(ImageSource, AThirdImageWaitsWhileTwoAreFlattened) {
  const WorkFolder work = test_folder();
  std::counting_semaphore<> told(0);
  std::counting_semaphore<> go_on(0);
  std::atomic<int> unpacking = 0;
  const Progress progress = [&](Tell kind, std::string_view text) {
    if (kind != Tell::step) return;
    const bool unpacks = text.starts_with("unpacking");
    if (unpacks) ++unpacking;
    told.release();
    if (unpacks) go_on.acquire();
  };
  {
    std::vector<std::jthread> builds;
    for (const char* const name : {"a", "b", "c"}) {
      builds.emplace_back(
          [&, name] { EXPECT_TRUE(flatten({}, {}, kMiB, work, progress, work / name)); });
      EXPECT_TRUE(told.try_acquire_for(1min));
    }
    EXPECT_EQ(unpacking, 2);
    go_on.release(3);
  }
  EXPECT_EQ(unpacking, 3);
}

}  // namespace
}  // namespace unclone::oci::sample
