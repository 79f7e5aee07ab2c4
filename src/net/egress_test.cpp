#include "net/egress.h"

#include "support/testing.h"

namespace unclone::net {
namespace {

TEST(Egress, DestinationsHaveOneForm) {
  for (const auto& [text, canonical] : {std::pair{"203.0.113.7", "203.0.113.7"},
                                        {"203.0.113.7/32", "203.0.113.7"},
                                        {"203.0.113.77/27", "203.0.113.64/27"},
                                        {"2001:DB8:0::1/32", "2001:db8::/32"},
                                        {"::ffff:203.0.113.7/120", "203.0.113.0/24"},
                                        {"::/0", "::/0"},
                                        {"Example.com.:0443", "example.com:443"},
                                        {"10.0.0.1/8:22", "10.0.0.0/8:22"},
                                        {"[2001:DB8::1]:443", "[2001:db8::1]:443"},
                                        {"2001:db8::1:443", "2001:db8::1:443"},
                                        {"Example.COM.", "example.com"},
                                        {"*._tcp.example.com", "*._tcp.example.com"}}) {
    EXPECT_EQ(must(parse_destination(text)), canonical);
  }
  EXPECT_EQ(must(parse_range("10.0.0.1")), "10.0.0.1/32");
  EXPECT_THAT(complaint(parse_range("example.com")), HasSubstr("not an address or a CIDR"));
}

TEST(Egress, AnythingElseIsRefused) {
  for (const char* text : {"", ".", "*", "*.", "a.*.com", "a..com", "-a.com", "1.2.3", "1.2.3.256",
                           "1.2.3.4/33", "1.2.3.4/", "1.2.3.4/-1", "example.com:0", "a.com:65536",
                           "a.com:", "https://example.com", "a b", "bücher.example", "a.com }"}) {
    EXPECT_THAT(complaint(parse_destination(text)), HasSubstr("is not a destination")) << text;
  }
  EXPECT_FALSE(parse_destination(std::string(64, 'a') + ".com"));
  EXPECT_FALSE(parse_destination(std::string("1.2.3.4\0x", 9)));
}

}  // namespace
}  // namespace unclone::net
