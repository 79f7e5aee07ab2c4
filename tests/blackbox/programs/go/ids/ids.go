// Makes IDs with modules that keep a value for the whole process, and with one that keeps none.
package main

import (
	"bufio"
	"fmt"
	"os"

	"github.com/google/uuid"
	"github.com/oklog/ulid/v2"
	"github.com/rs/xid"
	"github.com/segmentio/ksuid"
	"go.mongodb.org/mongo-driver/v2/bson"
)

func main() {
	for lines, first := bufio.NewScanner(os.Stdin), true; first || lines.Scan(); first = false {
		object, x, u := bson.NewObjectID(), xid.New(), ulid.Make()
		// Only the parts that have no time in them.
		fmt.Printf(`{"object_id": "%x", "xid": "%x", "ulid": "%x", "ksuid": "%x", "uuid": "%s"}`+"\n",
			object[4:], x[4:], u.Entropy(), ksuid.New().Payload(), uuid.New())
	}
}
