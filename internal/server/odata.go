package server

import (
	"net/http"
	"sync"

	"github.com/tidemark/tidemark/internal/server/odata"
)

// odataService is the OData service of the configuration in force.
type odataService struct {
	service *service

	mu      sync.Mutex
	config  *loaded
	handler *odata.Handler
	// retiring counts the handlers of earlier configurations that still have requests.
	retiring sync.WaitGroup
	requests *sync.WaitGroup
}

func (o *odataService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	if config := o.service.config.Load(); config != o.config {
		o.retire()
		o.config, o.handler, o.requests = config, odata.New(config.project), &sync.WaitGroup{}
	}
	handler, requests := o.handler, o.requests
	requests.Add(1)
	o.mu.Unlock()
	defer requests.Done()
	handler.ServeHTTP(w, r)
}

// retire closes the handler once it has answered the requests that it has.
func (o *odataService) retire() {
	if handler, requests := o.handler, o.requests; handler != nil {
		o.retiring.Go(func() {
			requests.Wait()
			handler.Close()
		})
	}
	o.config, o.handler = nil, nil
}

func (o *odataService) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.retire()
	o.retiring.Wait()
}
