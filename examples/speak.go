// Streams speech from Legato into speech.mp3. Needs Go 1.22, and no module.
//
//	LEGATO_URL=http://127.0.0.1:8000 LEGATO_API_KEY=... go run speak.go "Hello there."
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
)

func speak(text string, audio io.Writer) error {
	body, err := json.Marshal(map[string]string{"input": text, "response_format": "mp3"})
	if err != nil {
		return err
	}
	url := cmp.Or(os.Getenv("LEGATO_URL"), "http://127.0.0.1:8000") + "/v1/audio/speech"
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+cmp.Or(os.Getenv("LEGATO_API_KEY"), "unused"))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", response.Status, reason)
	}
	// Audio arrives as it is made. If the speech fails midway, the connection breaks and Copy reports it.
	_, err = io.Copy(audio, response.Body)
	return err
}

func main() {
	file, err := os.Create("speech.mp3")
	if err != nil {
		log.Fatal(err)
	}
	if err := cmp.Or(speak(strings.Join(os.Args[1:], " "), file), file.Close()); err != nil {
		log.Fatal(err)
	}
}
