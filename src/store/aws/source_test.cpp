// Sources are only found here, and never asked: AWS's real addresses appear as values alone.
#include "store/aws/source.h"

#include "base/io/file.h"
#include "store/aws/profile.h"
#include "support/testing.h"

namespace unclone::store::aws {
namespace {

class AwsSource : public testing::Test {
 protected:
  void write(const char* name, std::string_view text) const {
    must(make_folders(home.path() / ".aws"));
    must(write_file(home.path() / ".aws" / name, text));
  }

  Result<Source> find(bool use_role = true) const {
    return find_source({"eu-west-1", use_role, [&](const char* name) {
                          const auto found = variables.find(name);
                          return found == variables.end() ? std::nullopt
                                                          : std::optional(found->second);
                        }});
  }

  WorkFolder home = test_folder();
  std::map<std::string, std::string> variables = {{"HOME", home.path().string()}};
};

TEST_F(AwsSource, EachSourceWinsOverThoseThatAwsPutsAfterIt) {
  EXPECT_EQ(must(find()).url, "http://169.254.169.254");
  variables["AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"] = "IPv6";
  EXPECT_EQ(must(find()).url, "http://[fd00:ec2::254]");
  variables["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = "http://169.254.170.23/v1/credentials";
  EXPECT_EQ(must(find()).url, "http://169.254.170.23/v1/credentials");
  variables["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"] = "/v2/credentials/1";
  EXPECT_EQ(must(find()).url, "http://169.254.170.2/v2/credentials/1");
  write("config", "[default]\naws_access_key_id = a");
  EXPECT_EQ(must(find()).file, home.path() / ".aws/config");
  write("config", "[default]\naws_access_key_id = a\ncredential_process = get --keys=1");
  EXPECT_EQ(must(find()).command, "get --keys=1");
  write("credentials", "[default]\naws_access_key_id = b");
  EXPECT_EQ(must(find()).file, home.path() / ".aws/credentials");
  variables["AWS_WEB_IDENTITY_TOKEN_FILE"] = "/token";
  EXPECT_THAT(complaint(find()), HasSubstr("needs AWS_ROLE_ARN"));
  variables["AWS_ROLE_ARN"] = "role";
  EXPECT_EQ(must(find()).url, "https://sts.eu-west-1.amazonaws.com");
  variables["AWS_REGION"] = "cn-north-1";
  EXPECT_EQ(must(find()).url, "https://sts.cn-north-1.amazonaws.com.cn");
  variables["AWS_ACCESS_KEY_ID"] = "c";
  EXPECT_EQ(must(find()).keys.id.reveal(), "c");
}

TEST_F(AwsSource, WithoutLeaveToUseARoleOnlyWhatIsNamedCounts) {
  write("config", "[default]\ncredential_process = a\n[profile other]\nregion = auto");
  variables["AWS_WEB_IDENTITY_TOKEN_FILE"] = "/token";
  variables["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"] = "/v2";
  EXPECT_THAT(complaint(find(false)), HasSubstr("s3_use_role"));
  variables["AWS_PROFILE"] = "other";
  EXPECT_THAT(complaint(find(false)), HasSubstr("s3_use_role"));
  variables["AWS_PROFILE"] = "default";
  EXPECT_EQ(must(find(false)).command, "a");
}

TEST_F(AwsSource, AProfileThatCannotBeFollowedIsNotPassedOver) {
  variables["AWS_PROFILE"] = "work";
  EXPECT_THAT(complaint(find()), HasSubstr("the profile 'work', which is neither in"));
  for (const char* name : {"role_arn", "sso_session", "login_session"}) {
    write("config", fmt::format("[profile work]\n{} = x", name));
    EXPECT_THAT(complaint(find()), HasSubstr(fmt::format("has {}, which", name)));
  }
  write("config", "[profile work]\nrole_arn = x\nweb_identity_token_file = /token");
  EXPECT_EQ(must(find()).role, "x");
}

TEST_F(AwsSource, AContainersTokenNeverLeavesTheHostInTheClear) {
  std::string& url = variables["AWS_CONTAINER_CREDENTIALS_FULL_URI"];
  for (const char* good : {"https://keys.example/a", "http://localhost:1/a", "http://[::1]",
                           "http://127.0.0.2/a?b", "http://[fd00:ec2::23]/v1/credentials"}) {
    url = good;
    EXPECT_EQ(must(find()).url, good);
  }
  for (const char* bad : {"http://keys.example/", "http://127.0.0.1.example/", "file:///keys",
                          "http://127.0.0.1:1@keys.example/", "http://169.254.170.24/"}) {
    url = bad;
    EXPECT_THAT(complaint(find()), testing::StartsWith("AWS_CONTAINER_CREDENTIALS_FULL")) << bad;
  }
  variables["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"] = ".example/";
  EXPECT_THAT(complaint(find()), HasSubstr("must begin with /"));
}

TEST(AwsProfile, IsReadAsPeopleWriteIt) {
  const char* const text =
      "\xef\xbb\xbf# note\r\n[ profile  \"a b\" ] ; note\r\n  Region=x\r\n  s3 =\r\n"
      "    region = nested\r\n\r\n  key: a=b#c\r\n[profile c]\r\nregion = y";
  const Profile profile = must(parse_profile(text, "profile a b")).value();
  EXPECT_EQ(profile.size(), 2U);
  EXPECT_EQ(profile.at("region").reveal(), "x");
  EXPECT_EQ(profile.at("key").reveal(), "a=b#c");
  EXPECT_FALSE(must(parse_profile(text, "c")));
  EXPECT_TRUE(must(parse_profile({"\xff\xfe[\0z\0]\0", 8}, "z")));
  EXPECT_EQ(complaint(parse_profile("[a]\n\nsecret", "a")),
            "line 3 is neither [SECTION] nor NAME = VALUE");
}

TEST(AwsKeys, AnExpiryIsReadInEachFormThatToolsPrint) {
  const auto with = [](std::string_view more) {
    return parse_process_keys(
        fmt::format(R"({{"Version":1,"AccessKeyId":"a","SecretAccessKey":"s"{}}})", more));
  };
  for (const char* time : {"2030-01-31T12:00:00Z", "2030-01-31T12:00:00.123456789Z",
                           "2030-01-31T13:30:00+01:30", "2030-01-31 07:00:00-0500"})
    EXPECT_EQ(must(with(fmt::format(R"(,"Expiration":"{}")", time))).expiry / 1000, 1'896'091'200);
  EXPECT_EQ(must(with("")).expiry, 0);
  EXPECT_THAT(complaint(with(R"(,"Expiration":1896091200)")), HasSubstr("no Expiration"));
  EXPECT_THAT(complaint(with(R"(,"SessionToken":"a\r\nHost: b")")), HasSubstr("line break"));
}

}  // namespace
}  // namespace unclone::store::aws
