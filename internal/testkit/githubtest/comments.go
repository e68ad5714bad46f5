package githubtest

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"
)

// maxText is the most bytes that GitHub is known to take both in a comment
// and in each part of a check run's output.
const maxText = 65535

// A Comment is a comment on a pull request.
type Comment struct {
	ID        int64
	Pull      int
	Author    string
	Body      string
	Created   time.Time
	Reactions []string
}

// Say adds a comment by a user.
func (s *Server) Say(number int, author, body string) Comment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *s.addComment(number, author, body)
}

// Comments returns a pull request's comments, oldest first.
func (s *Server) Comments(number int) []Comment {
	s.mu.Lock()
	defer s.mu.Unlock()
	var list []Comment
	for _, m := range s.comments {
		if m.Pull == number {
			list = append(list, *m)
		}
	}
	return list
}

func (s *Server) addComment(number int, author, body string) *Comment {
	m := &Comment{Pull: number, Author: author, Body: body}
	m.ID, m.Created = s.tick()
	s.comments = append(s.comments, m)
	return m
}

func (m *Comment) object() object {
	return object{"id": m.ID, "body": m.Body, "user": user(m.Author), "created_at": m.Created}
}

func (s *Server) findComment(c *call) int {
	return slices.IndexFunc(s.comments, func(m *Comment) bool { return m.ID == c.number("id") })
}

func (s *Server) listComments(c *call) (int, any) {
	p := s.findPull(c)
	if p == nil {
		return notFound()
	}
	var list []object
	for _, m := range s.comments {
		if m.Pull == p.number {
			list = append(list, m.object())
		}
	}
	return http.StatusOK, s.page(c, list)
}

func (c *call) commentBody() (body string, ok bool) {
	var in struct{ Body string }
	err := json.NewDecoder(c.Body).Decode(&in)
	return in.Body, err == nil && in.Body != "" && len(in.Body) <= maxText
}

const badBody = "Body is missing or too long (maximum is 65536 characters)"

func (s *Server) createComment(c *call) (int, any) {
	p := s.findPull(c)
	if p == nil {
		return notFound()
	}
	body, ok := c.commentBody()
	if !ok {
		return invalid(badBody)
	}
	return http.StatusCreated, s.addComment(p.number, c.login, body).object()
}

// editComment, like GitHub, lets any writer edit anyone's comment.
func (s *Server) editComment(c *call) (int, any) {
	i := s.findComment(c)
	if i < 0 {
		return notFound()
	}
	body, ok := c.commentBody()
	if !ok {
		return invalid(badBody)
	}
	s.comments[i].Body = body
	return http.StatusOK, s.comments[i].object()
}

func (s *Server) deleteComment(c *call) (int, any) {
	i := s.findComment(c)
	if i < 0 {
		return notFound()
	}
	s.comments = slices.Delete(s.comments, i, i+1)
	return http.StatusNoContent, nil
}

func (s *Server) createReaction(c *call) (int, any) {
	i := s.findComment(c)
	if i < 0 {
		return notFound()
	}
	var in struct{ Content string }
	if err := json.NewDecoder(c.Body).Decode(&in); err != nil {
		return invalid(err.Error())
	}
	s.comments[i].Reactions = append(s.comments[i].Reactions, in.Content)
	id, _ := s.tick()
	return http.StatusCreated, object{"id": id, "content": in.Content}
}
