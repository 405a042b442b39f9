// Command protodeps prints protovalidate's schema from its compiled descriptor, so that buf
// needs no schema registry.
package main

import (
	"log"
	"os"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"github.com/jhump/protoreflect/v2/protoprint"
)

func main() {
	var printer protoprint.Printer
	if err := printer.PrintProtoFile(validate.File_buf_validate_validate_proto, os.Stdout); err != nil {
		log.Fatal(err)
	}
}
